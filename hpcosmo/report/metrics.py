"""Scores on the test cubes."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from hpcosmo.dataset.reader import Dataset
from hpcosmo.estimators.scales import error_scale
from hpcosmo.models.model import Model

# By estimator, then parameter, then the score's name.
Scores: TypeAlias = dict[str, dict[str, dict[str, float]]]

# Half-widths of the intervals, in standard deviations.
_INTERVALS = {"coverage_68": 1.0, "coverage_95": 1.96}


@dataclass(frozen=True)
class Outcome:
    """One model's results on some cubes; the arrays are by (cube, target)."""

    name: str
    model: Model
    cubes: np.ndarray
    truth: np.ndarray
    values: np.ndarray
    covariances: np.ndarray  # by (cube, target, target)
    uncalibrated: np.ndarray
    spread: dict[str, list[float]]  # standard deviations across sub-cubes and symmetries

    @property
    def targets(self) -> list[str]:
        return self.model.description.targets

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(self.covariances.diagonal(axis1=1, axis2=2))


@dataclass(frozen=True)
class Results:
    dataset: Dataset
    test: list[Outcome]
    training: list[Outcome]  # on some of the training cubes, if redshift is a target
    checks: dict[str, list[Outcome]]  # with the models of the runs beside this one
    beside: list[Outcome]  # those models on their own test cubes


def scores_of(outcomes: list[Outcome]) -> Scores:
    return {outcome.name: score(outcome) for outcome in outcomes}


def score(outcome: Outcome) -> dict[str, dict[str, float]]:
    scores = {}
    for column, name in enumerate(outcome.targets):
        truth, errors = outcome.truth[:, column], outcome.errors[:, column]
        raw = score_parameter(name, truth, outcome.uncalibrated[:, column], errors)
        scores[name] = score_parameter(name, truth, outcome.values[:, column], errors)
        scores[name]["uncalibrated_error"] = raw["mean_relative_error"]
    return scores


def score_parameter(
    name: str, truth: np.ndarray, values: np.ndarray, errors: np.ndarray
) -> dict[str, float]:
    scale, misses = error_scale(name, truth), values - truth
    return {
        "mean_relative_error": float(np.mean(np.abs(misses) / scale)),
        "bias": float(np.mean(misses / scale)),
        **{key: float(np.mean(np.abs(misses) <= n * errors)) for key, n in _INTERVALS.items()},
    }
