"""Scores on the test cubes."""

from dataclasses import dataclass

import numpy as np

from hpcosmo.estimators.model import Model

# Half-widths of the intervals, in standard deviations.
_INTERVALS = {"coverage_68": 1.0, "coverage_95": 1.96}


@dataclass(frozen=True)
class Outcome:
    """One model's results; the arrays are (test cube, target)."""

    model: Model
    cubes: np.ndarray
    truth: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    spread: dict[str, list[float]]  # standard deviations across sub-cubes and symmetries

    @property
    def name(self) -> str:
        return self.model.description.estimator

    @property
    def targets(self) -> list[str]:
        return self.model.description.targets


def score(outcome: Outcome) -> dict[str, dict[str, float]]:
    return {
        name: score_parameter(name, truth, values, errors)
        for name, truth, values, errors in zip(
            outcome.targets, outcome.truth.T, outcome.values.T, outcome.errors.T, strict=True
        )
    }


def score_parameter(
    name: str, truth: np.ndarray, values: np.ndarray, errors: np.ndarray
) -> dict[str, float]:
    """Errors are relative to the truth: to 1 + z for redshift, and to 1 where the truth is 0."""
    scale = 1 + truth if name == "redshift" else np.where(truth == 0, 1, np.abs(truth))
    misses = values - truth
    return {
        "mean_relative_error": float(np.mean(np.abs(misses) / scale)),
        "bias": float(np.mean(misses / scale)),
        **{key: float(np.mean(np.abs(misses) <= n * errors)) for key, n in _INTERVALS.items()},
    }
