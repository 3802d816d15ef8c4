"""The χ² of all the summaries, before they are compressed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hpcosmo.estimators.hybrid.training_set import TrainingSet
from hpcosmo.estimators.suite_prior import SuitePrior
from hpcosmo.inference.likelihood import Likelihood
from hpcosmo.inference.regression import Polynomial, fit_polynomial, left_out_leverages

_GOOD = 0.98
_RIDGE = 0.05
# The part of a training cube's χ² that a large box may keep, with one solver and with several.
_LASTING = (0.15, 0.5)
_PRIOR_FREEDOM = 10  # how firmly the covariance is believed, beside the residuals


class Misfit(NamedTuple):
    chi_squared: float  # for the cosmic variance of a training cube, or of a smaller box
    degrees_of_freedom: int
    is_good: bool
    excess: float  # χ² over the most that is accepted
    unexplained: float  # the residuals' variance beyond what is expected, over a training cube's
    parameters: dict[str, float]  # of the best fit


@dataclass(frozen=True)
class Whitening:
    """For a covariance that is a constant times the diagonal, plus a part of low rank."""

    scale: np.ndarray
    axes: np.ndarray  # by (axis, summary)
    changes: np.ndarray  # of the length along each axis

    def __call__(self, values: np.ndarray) -> np.ndarray:
        standard = values / self.scale
        return standard + (standard @ self.axes.T * self.changes) @ self.axes


@dataclass(frozen=True)
class Goodness:
    """χ² is scaled so that cubes which were left out have one for each degree of freedom."""

    centre: np.ndarray
    whitening: Whitening
    span: np.ndarray  # by (summary, axis): the whitened directions in which the mean can move
    mean: Polynomial  # along those
    log_usual: Polynomial  # ln of the raw χ² for each summary
    good: np.ndarray  # a χ² that few training cubes exceed
    limit: np.ndarray
    lasting: np.ndarray

    @classmethod
    def of(cls, cubes: TrainingSet, summaries: np.ndarray, box_shifts: np.ndarray) -> Self:
        """With n simulations, (4/n)², or 0.05² if more, is added to each standardised variance.

        The limit is 1 + 6/√n times the largest left-out χ²: few cubes show less of what is normal.
        """
        centre, groups, (count, size) = summaries.mean(axis=0), cubes.simulations, summaries.shape
        mean, misses = fit_polynomial(cubes.points, summaries - centre, groups)
        scale = np.sqrt((misses**2).mean(axis=0)) + 1e-6 * summaries.std(axis=0)
        ridge = max(4 / cubes.independent, _RIDGE)
        rows = np.vstack([(summaries - centre - mean(cubes.points)) / np.sqrt(count), box_shifts])
        left, spreads, axes = np.linalg.svd(rows / scale, full_matrices=False)
        totals = np.hypot(spreads, ridge)
        whitening = Whitening(scale * ridge, axes, ridge / totals - 1)

        # A cube's left-out leverage on the terms and the residuals, less that on the terms alone,
        # is its χ² in a fit without it, over the number of cubes.
        of_terms = mean.hat_root(cubes.points)
        alone = left_out_leverages(of_terms, groups)
        both = left_out_leverages(np.hstack([of_terms, left[:count] * spreads / totals]), groups)
        raw = (count * (both - alone) / (1 + alone) / size).clip(1e-12)
        log_usual = fit_polynomial(cubes.points, np.log(raw)[:, None], groups, lowest=0)[0]
        ratios = raw / np.exp(log_usual(cubes.points)[:, 0])
        log_usual.coefficients[0] += np.log(ratios.mean())
        good, most = size * np.quantile(ratios / ratios.mean(), [_GOOD, 1])
        limit = (1 + 6 / np.sqrt(cubes.independent)) * most

        span, within = np.linalg.qr(whitening(mean.coefficients).T)
        mean, lasting = replace(mean, coefficients=within.T), _LASTING[cubes.solvers is not None]
        return cls(centre, whitening, span, mean, log_usual, good, limit, np.array(lasting))

    def misfit(
        self,
        summaries: np.ndarray,
        volume: float,
        prior: SuitePrior,
        held: Mapping[str, float],
    ) -> Misfit:
        ranges = prior.free_ranges(held)
        white = self.whitening(summaries - self.centre)
        within = white @ self.span
        best = Likelihood(
            within,
            lambda columns: self.mean(prior.scaled(columns)),
            lambda _: np.eye(len(within)),
            ranges,
            held,
        ).best_fit()
        point = prior.scaled(best.parameters)
        usual = np.exp(self.log_usual(point).item()) * (1 + self.mean.leverage(point[0]))
        found = max(white @ white - within @ within + best.chi_squared, 0) / usual
        freedom = max(len(white) - len(ranges), 1)
        expected = min(1 / volume + float(self.lasting), max(1 / volume, 1))
        unexplained = max(found - expected * freedom, 0) / (freedom + _PRIOR_FREEDOM)
        chi_squared = float(found * min(volume, 1))
        return Misfit(
            chi_squared,
            freedom,
            bool(chi_squared <= self.good),
            chi_squared / self.limit,
            unexplained,
            best.parameters,
        )
