"""A Taylor series in many variables, fitted to noisy values and to differences of values.

Its coefficients have a Gaussian prior that falls with their order, as `log_term_sizes` has it. So
it is a Gaussian process, in a form that stays cheap for thousands of rows. Each variable's scale,
each output's amplitude and the noise are set by the evidence (MacKay 1992).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.core.chunks import pieces
from hpcosmo.inference.polynomials import largest_terms, log_term_sizes, monomials

_PASSES, _ROUNDS = 3, 5  # choices of terms, and updates of the prior for each
_LEADING_OUTPUTS = 4  # those with the most signal, whose uncertainty stands for all
_POINTS_AT_A_TIME = 4096
_STEP = 1e-4


class Rows(NamedTuple):
    """Measurements of one kind, in independent groups whose rows have correlated noise."""

    points: np.ndarray  # by (group, row, variable)
    values: np.ndarray  # by (group, row, output)
    weights: np.ndarray  # by (group, row): 1 / noise, up to a factor that is fitted
    less: np.ndarray | None = None  # for differences: the points whose values were subtracted
    whitening: np.ndarray | None = None  # by (row, row), if the weighted rows' noise is known

    def terms(self, powers: np.ndarray) -> np.ndarray:
        found = monomials(self.points.reshape(-1, powers.shape[1]), powers)
        if self.less is not None:
            found = found - monomials(self.less.reshape(-1, powers.shape[1]), powers)
        return self.weighted(found.reshape(*self.weights.shape, -1))

    def misses(self, series: "Series") -> np.ndarray:
        """Weighted."""
        found = series(self.points) - (0 if self.less is None else series(self.less))
        return self.weighted(self.values - found)

    def weighted(self, by_row: np.ndarray) -> np.ndarray:
        """By (group, row, …). Rows that are whitened become groups of their own."""
        scaled = by_row * self.weights[..., None]
        if self.whitening is None:
            return scaled
        return (self.whitening @ scaled).reshape(-1, 1, scaled.shape[-1])


@dataclass(frozen=True)
class Series:
    powers: np.ndarray  # by (term, variable)
    coefficients: np.ndarray  # by (term, output)
    # A root of their covariance, by (term, term), if the first rows have unit noise.
    uncertainty: np.ndarray
    bounds: np.ndarray  # of the fitted points, by (low or high, variable)

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """By (…, output), for points by (…, variable). Beyond the bounds it follows its tangent."""
        flat = points.reshape(-1, points.shape[-1])
        inside = flat.clip(*self.bounds)
        values = self._polynomial(inside)
        if (beyond := (inside != flat).any(axis=1)).any():
            nearby = self._polynomial((inside + _STEP * (flat - inside))[beyond])
            values[beyond] += (nearby - values[beyond]) / _STEP
        return values.reshape(*points.shape[:-1], -1)

    def error_terms(self, points: np.ndarray) -> np.ndarray:
        """E, by (point, term), such that the series' errors have the covariance E Eᵀ."""
        return monomials(points, self.powers) @ self.uncertainty

    def _polynomial(self, points: np.ndarray) -> np.ndarray:
        parts = pieces(len(points), _POINTS_AT_A_TIME)
        return np.vstack([monomials(points[one], self.powers) @ self.coefficients for one in parts])


def fit_series(
    kinds: Sequence[Rows], scales: np.ndarray, highest: np.ndarray, count: int
) -> Series:
    """`count` terms, with exponents up to `highest`. Variables should be of order 1.

    `scales` is a first guess. The outputs are fitted along axes in which the noise of the first
    kind of rows is white, so that combinations of them with little noise get the terms they need.
    """
    first = kinds[0]
    scaled = [rows.weighted(rows.values) for rows in kinds]
    axes = np.diag(1 / scaled[0].std(axis=(0, 1)))
    for _ in range(_PASSES):
        powers = largest_terms(scales, highest, count)
        terms = [rows.terms(powers) for rows in kinds]
        fit = _Fit(terms, [values @ axes for values in scaled], powers, scales)
        for _ in range(_ROUNDS):
            fit.update()
        coefficients, scales = fit.weights.T @ np.linalg.inv(axes), fit.scales
        noise = (scaled[0] - terms[0] @ coefficients).reshape(-1, len(axes))
        signal = np.cov(first.values.reshape(noise.shape).T)
        covariance = noise.T @ noise / len(noise)
        uncertainty = np.mean(
            [
                fit.covariances[output] / np.mean((noise @ axes[:, output]) ** 2)
                for output in range(min(_LEADING_OUTPUTS, len(axes)))
            ],
            axis=0,
        )
        axes = scipy.linalg.eigh(np.atleast_2d(signal), covariance)[1][:, ::-1]
    points = np.vstack([rows.points.reshape(-1, len(scales)) for rows in kinds])
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    return Series(powers, coefficients, np.linalg.cholesky(uncertainty), bounds)


class _Fit:
    """Generalised ridge regression of each output, and the updates of its prior and noise."""

    def __init__(
        self,
        terms: list[np.ndarray],
        values: list[np.ndarray],
        powers: np.ndarray,
        scales: np.ndarray,
    ) -> None:
        self._terms, self._values, self._powers, self.scales = terms, values, powers, scales
        outputs = values[0].shape[-1]
        # Sums over the groups, by (row, row, term, term) and by (row, row, term, output).
        self._grams = [_cross_sums(one, one) for one in terms]
        self._moments = [_cross_sums(*pair) for pair in zip(terms, values, strict=True)]
        squares = (values[0] ** 2).mean(axis=(0, 1))
        self._amplitudes = 10 * squares / (terms[0][..., 0] ** 2).mean()
        noises = np.minimum(1, squares / 100)[:, None, None]
        self._precisions = [np.eye(one.shape[1]) / noises for one in terms]
        self.weights = np.zeros((outputs, len(powers)))
        self.covariances = np.zeros((outputs, len(powers), len(powers)))

    def update(self) -> None:
        sizes = np.exp(log_term_sizes(self._powers, self.scales))
        prior = np.sqrt(self._amplitudes)[:, None] * sizes  # rms, by (output, term)
        self._solve(prior)
        self._precisions = [
            np.linalg.inv(np.einsum("gao,gbo->oab", miss, miss) / len(miss) + 1e-12 * identity)
            for terms, values in zip(self._terms, self._values, strict=True)
            for miss, identity in [(values - terms @ self.weights.T, np.eye(terms.shape[1]))]
        ]
        # The evidence is stationary where, in each family of coefficients, the squares in units
        # of the prior add up to the number that the data determine.
        squares = (self.weights / prior) ** 2
        determined = (1 - self.covariances.diagonal(axis1=1, axis2=2) / prior**2).clip(1e-9)
        ratios = squares.sum(axis=1) / determined.sum(axis=1)
        self._amplitudes = self._amplitudes * ratios
        families = self._powers * (self._powers.sum(axis=1) > 1)[:, None]
        found, wanted = (squares / ratios[:, None]).sum(axis=0), determined.sum(axis=0)
        change = ((found @ families + 1) / (wanted @ families + 1)) ** 0.25
        self.scales = self.scales * change.clip(0.6, 1.5)

    def _solve(self, prior: np.ndarray) -> None:
        pairs = zip(self._precisions, self._grams, self._moments, strict=True)
        grams, moments = np.zeros_like(self.covariances), np.zeros_like(self.weights)
        for precision, gram, moment in pairs:
            grams += np.tensordot(precision, gram, 2)
            moments += np.einsum("oab,abto->ot", precision, moment)
        for output, rms in enumerate(prior):
            outer = np.outer(rms, rms)
            root = scipy.linalg.cho_factor(grams[output] * outer + np.eye(len(rms)))
            self.covariances[output] = scipy.linalg.cho_solve(root, np.eye(len(rms))) * outer
            self.weights[output] = rms * scipy.linalg.cho_solve(root, rms * moments[output])


def _cross_sums(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Σ_g first[g, a, i] second[g, b, j], by (a, b, i, j)."""
    return np.ascontiguousarray(np.tensordot(first, second, (0, 0)).transpose(0, 2, 1, 3))
