"""The form in which estimates reach users."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np

from hpcosmo.inference.posterior import Posterior

_GAUSSIAN_SAMPLES = 20_000
_GAUSSIAN_WIDTHS = {0.68: 0.9945, 0.95: 1.96}  # in standard deviations


class ParameterEstimate(TypedDict, total=False):
    """One parameter of a `Prediction`, as a dict.

    - `value`, `error`: the estimate and its 1σ error; of a posterior, its mean and spread
    - `interval_68`, `interval_95`: the shortest intervals that hold those percentages
    - `at_bound`: whether it lies at the edge of the prior, and so is only a limit
    - `covariance`: its row of the covariance matrix, by parameter

    A posterior adds:

    - `prior`: the parameter's bounds
    - `held`: the parameters that were held at stated values, by name
    - `marginalised`: the bounds of those that were left free, by name
    - `chi_squared`, `degrees_of_freedom`, `summaries`: how good the best fit is, and to what
    """

    value: float
    error: float
    interval_68: list[float]
    interval_95: list[float]
    at_bound: bool
    covariance: dict[str, float]
    prior: list[float]
    held: dict[str, float]
    marginalised: dict[str, list[float]]
    chi_squared: float | None
    degrees_of_freedom: int | None
    summaries: str


class Prediction(dict[str, ParameterEstimate]):
    """A dict with a `ParameterEstimate` for each target, by name."""

    _posterior: Posterior | None = None

    @property
    def posterior(self) -> Posterior:
        """Its `Posterior`. An estimator that gives only values and errors gets Gaussian draws."""
        if self._posterior:
            return self._posterior
        mean, covariance = mean_and_covariance(self)
        normal = np.random.default_rng(0).standard_normal((_GAUSSIAN_SAMPLES, len(mean)))
        return Posterior(
            ranges=dict.fromkeys(self, (-np.inf, np.inf)),
            samples=mean + normal @ np.linalg.cholesky(covariance).T,
            weights=np.full(len(normal), 1 / len(normal)),
            log_density=-(normal**2).sum(axis=1) / 2,
        )


def as_prediction(names: list[str], values: Any, covariance: Any, at_bound: Any) -> Prediction:
    """For a Gaussian."""
    bounds, prediction = np.broadcast_to(at_bound, len(names)), Prediction()
    for row, name in enumerate(names):
        value, error = float(values[row]), float(np.sqrt(covariance[row, row]))
        inner, outer = ([value - n * error, value + n * error] for n in _GAUSSIAN_WIDTHS.values())
        prediction[name] = {
            "value": value,
            "error": error,
            "interval_68": inner,
            "interval_95": outer,
            "at_bound": bool(bounds[row]),
            "covariance": dict(zip(names, covariance[row].tolist(), strict=True)),
        }
    return prediction


def from_posterior(posterior: Posterior, targets: Sequence[str]) -> Prediction:
    """A target is at a bound if its 95% interval reaches one."""
    rows = [posterior.names.index(name) for name in targets]
    covariance = posterior.covariance[np.ix_(rows, rows)]
    prediction = as_prediction(list(targets), posterior.mean[rows], covariance, False)
    ranges = {name: list(map(float, bounds)) for name, bounds in posterior.ranges.items()}
    for name, entry in prediction.items():
        outer = list(posterior.interval(name, 0.95))
        entry |= {
            "interval_68": list(posterior.interval(name, 0.68)),
            "interval_95": outer,
            "at_bound": outer[0] <= ranges[name][0] or outer[1] >= ranges[name][1],
            "prior": ranges[name],
            "held": posterior.held,
            "marginalised": {key: one for key, one in ranges.items() if key not in targets},
            "chi_squared": posterior.chi_squared,
            "degrees_of_freedom": posterior.degrees_of_freedom,
            "summaries": posterior.summaries,
        }
    prediction._posterior = posterior
    return prediction


def mean_and_covariance(prediction: dict[str, ParameterEstimate]) -> tuple[np.ndarray, np.ndarray]:
    entries = prediction.values()
    covariance = [list(entry["covariance"].values()) for entry in entries]
    return np.array([entry["value"] for entry in entries]), np.array(covariance)
