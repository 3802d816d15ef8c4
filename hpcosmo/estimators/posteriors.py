"""From a likelihood under the suite's prior to an `Estimate`."""

from dataclasses import replace

import numpy as np

from hpcosmo.estimators.estimator import Estimate
from hpcosmo.estimators.scales import error_scale
from hpcosmo.inference.likelihood import Likelihood
from hpcosmo.inference.posterior import Posterior

_STEP = 1e-4  # of a range, for derivatives
_TENSION = 2.5**2  # in χ²


def with_relative_errors(
    likelihood: Likelihood, targets: list[str], errors: np.ndarray | float
) -> Likelihood:
    """With further errors σ of the targets: the covariance gains σ² (∂μ/∂θ)(∂μ/∂θ)ᵀ for each."""
    shares = dict(zip(targets, np.broadcast_to(errors, len(targets)), strict=True))
    free = [name for name in likelihood.ranges if shares.get(name)]
    steps = _STEP * np.array([np.ptp(likelihood.ranges[name]) for name in free])

    def covariance(point: dict[str, float]) -> np.ndarray:
        columns = {name: np.full(1 + len(free), value) for name, value in point.items()}
        for row, name in enumerate(free):
            columns[name][1 + row] += steps[row]
        here, *beside = likelihood.mean(columns)
        sizes = [shares[name] * error_scale(name, np.array(point[name])) for name in free]
        shifts = (beside - here) * (sizes / steps)[:, None]
        return likelihood.covariance(point) + shifts.T @ shifts

    return replace(likelihood, covariance=covariance) if free else likelihood


def as_estimate(posterior: Posterior, targets: list[str], least_chi_squared: float) -> Estimate:
    """The targets are only limits if the data pull against the prior's shape by over 2.5σ.

    `least_chi_squared` is that of the best fit, which heeds only the prior's bounds.
    """
    columns = [posterior.names.index(name) for name in targets]
    tension = -2 * posterior.log_density.max() - least_chi_squared
    errors = np.sqrt(posterior.covariance.diagonal()[columns])
    return Estimate(posterior.mean[columns], errors, bool(tension > _TENSION), posterior=posterior)
