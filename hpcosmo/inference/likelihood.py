"""The Gaussian likelihood of summaries s, with a modelled mean μ(θ) and covariance C:

    −2 ln L = χ² + ln det C,   χ² = (s − μ(θ))ᵀ C⁻¹ (s − μ(θ))

C is taken at the best fit, and held there. If it varied, the fit would read parameters from the
size of the residuals, which is the least well known part of the model.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.inference.posterior import Posterior, Ranges
from hpcosmo.inference.sampling import draw_from, sobol_points

Columns = dict[str, np.ndarray]  # parameters by name, with one entry for each point

_STARTS = 256
_COVARIANCE_UPDATES = 3
_FLAT_PRIOR = 12  # the inverse variance of a uniform draw
_STEP = 1e-4  # of a range, for derivatives


@dataclass(frozen=True)
class BestFit:
    parameters: dict[str, float]  # free and held
    errors: dict[str, float]  # of the free ones, from the curvature
    at_edge: list[str]  # those at a bound
    gain_beyond: float  # about the χ² that ignoring the bounds would save
    covariance: np.ndarray  # of the summaries there
    chi_squared: float
    degrees_of_freedom: int

    @property
    def log_likelihood(self) -> float:
        return -(self.chi_squared + np.linalg.slogdet(self.covariance)[1]) / 2

    def chi_squared_of(self, misses: np.ndarray) -> float:
        return float(misses @ np.linalg.solve(self.covariance, misses))

    def chance(self, slack: float = 1.0) -> float:
        """Of a larger χ², if the covariance is in truth `slack` times as large."""
        return float(scipy.special.chdtrc(self.degrees_of_freedom, self.chi_squared / slack))


@dataclass(frozen=True)
class Likelihood:
    """`mean` gives the summaries by (point, summary), and `covariance` is for one point.

    Both get the free and the held parameters. The prior is flat within `ranges`, times
    exp(`log_prior`) if that is given; list the least constrained parameters last.
    """

    observed: np.ndarray
    mean: Callable[[Columns], np.ndarray]
    covariance: Callable[[dict[str, float]], np.ndarray]
    ranges: Ranges
    held: Mapping[str, float] = field(default_factory=dict)
    log_prior: Callable[[Columns], np.ndarray] | None = None

    def best_fit(self, start: Mapping[str, float] | None = None) -> BestFit:
        """The maximum of the likelihood within the ranges; a `start` must be close to it."""
        low, high = np.transpose(list(self.ranges.values()))
        point, starts = np.full(len(low), 0.5), sobol_points(_STARTS, len(low))
        if start:
            point = ((np.array([start[name] for name in self.ranges]) - low) / (high - low)).clip(
                0, 1
            )
            starts = point[None]
        misses = self._misses(starts)
        for _ in range(1 if start else _COVARIANCE_UPDATES):
            covariance = self.covariance(self._parameters(point))
            whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
            starts, misses = np.vstack([starts, point]), np.vstack([misses, self._misses(point)])
            found = self._minimise(
                starts[((misses @ whitening) ** 2).sum(axis=1).argmin()], whitening
            )
            point = found.x

        scatter = np.linalg.inv(found.jac.T @ found.jac + _FLAT_PRIOR * np.eye(len(point)))
        gradient, at_edge = found.jac.T @ found.fun, np.minimum(point, 1 - point) < 1e-3
        errors = np.sqrt(scatter.diagonal()) * (high - low)
        return BestFit(
            parameters=self._parameters(point),
            errors=dict(zip(self.ranges, errors.tolist(), strict=True)),
            at_edge=[name for name, edge in zip(self.ranges, at_edge, strict=True) if edge],
            gain_beyond=float(gradient @ scatter @ gradient),
            covariance=covariance,
            chi_squared=2 * float(found.cost),
            degrees_of_freedom=max(len(self.observed) - len(point), 1),
        )

    def posterior(self, fit: BestFit, summaries: str = "") -> Posterior:
        whitening = np.linalg.inv(np.linalg.cholesky(fit.covariance)).T

        def log_density(points: np.ndarray) -> np.ndarray:
            prior = self.log_prior(self._columns(points)) if self.log_prior else 0.0
            return prior - ((self._misses(points) @ whitening) ** 2).sum(axis=1) / 2

        draws = draw_from(log_density, len(self.ranges))
        return Posterior(
            ranges=dict(self.ranges),
            samples=self._scaled(draws.points),
            weights=draws.weights,
            log_density=draws.log_density,
            held=dict(self.held),
            chi_squared=fit.chi_squared,
            degrees_of_freedom=fit.degrees_of_freedom,
            summaries=summaries,
        )

    def _minimise(self, start: np.ndarray, whitening: np.ndarray) -> scipy.optimize.OptimizeResult:
        def slopes(point: np.ndarray) -> np.ndarray:
            steps = np.where(point < 0.5, _STEP, -_STEP)
            here, *beside = self._misses(np.vstack([point, point + np.diag(steps)])) @ whitening
            return (beside - here).T / steps

        return scipy.optimize.least_squares(
            lambda point: self._misses(point)[0] @ whitening,
            start,
            slopes,
            bounds=(0, 1),
            ftol=1e-5,
            max_nfev=60,
        )

    def _misses(self, points: np.ndarray) -> np.ndarray:
        return self.observed - self.mean(self._columns(np.atleast_2d(points)))

    def _scaled(self, points: np.ndarray) -> np.ndarray:
        """From the unit box to the ranges."""
        low, high = np.transpose(list(self.ranges.values()))
        return low + points * (high - low)

    def _columns(self, points: np.ndarray) -> Columns:
        held = {name: np.full(len(points), value) for name, value in self.held.items()}
        return held | dict(zip(self.ranges, self._scaled(points).T, strict=True))

    def _parameters(self, point: np.ndarray) -> dict[str, float]:
        return {name: float(row[0]) for name, row in self._columns(point[None]).items()}
