"""What every estimator provides."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.settings import ESTIMATORS, RuntimeSettings

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# All that an estimator has learnt. Plain arrays, so that loading a model runs no code.
State = dict[str, np.ndarray]


@dataclass(frozen=True)
class TrainingJob:
    dataset: Dataset
    split: Split
    targets: list[str]
    seed: int
    comm: Intracomm
    checkpoint: Path  # where an estimator may keep unfinished work
    runtime: RuntimeSettings

    @property
    def labels(self) -> np.ndarray:
        return self.dataset.labels(self.targets)


class Estimate(NamedTuple):
    """One entry per target. `errors` need only be right up to a factor, which is calibrated."""

    values: np.ndarray
    errors: np.ndarray | float = 1.0
    at_bound: np.ndarray | bool = False


class Estimator(Protocol):
    """`fit` gives a state, which `Model` saves and loads; the constructor takes it back."""

    def __init__(self, state: State, settings: Any, geometry: Geometry) -> None: ...

    @staticmethod
    def fit(job: TrainingJob, settings: Any) -> State:
        """Collective: every rank calls it, and gets the same state."""

    def predict(self, cube: Cube) -> Estimate: ...

    def spread(self, cube: Cube) -> np.ndarray | None:
        """Estimates by (sub-cube, symmetry, target), if the estimator works on those."""
        return None


def estimator_class(name: str) -> type[Estimator]:
    module, class_name, _ = ESTIMATORS[name]
    return getattr(import_module(f"hpcosmo.estimators.{module}"), class_name)
