"""What every estimator provides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.scales import Offsets, to_learnt
from hpcosmo.estimators.settings import ESTIMATORS, RuntimeSettings

if TYPE_CHECKING:
    import torch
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
    device: torch.device
    models: Callable[[str], State]  # gives the state of an estimator that is already fitted
    summaries: dict[int, np.ndarray]  # by cube, as far as any estimator has needed them
    logarithms: Offsets | None = None
    gpu_bytes: float = np.inf  # the memory that this rank can use on its GPU

    def cube(self, index: int) -> Cube:
        return moved(self.dataset.cube(index), self.device)

    def origins(self, cubes: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The cubes' simulations, and their families of solvers if those vary."""
        solvers = self.dataset.solvers
        return self.dataset.simulation[cubes], None if solvers is None else solvers[cubes]

    @property
    def offsets(self) -> Offsets:
        return self.logarithms or [None] * len(self.targets)

    @property
    def labels(self) -> np.ndarray:
        """By (cube, target), on the scales that the estimator learns and predicts on."""
        return to_learnt(self.offsets, self.dataset.labels(self.targets))


def moved(cube: Cube, device: torch.device) -> Cube:
    """Estimators work on the device that holds a cube's density."""
    import torch

    if device.type == "cpu":
        return cube
    return replace(cube, density=torch.tensor(cube.density, device=device))


class Estimate(NamedTuple):
    """One entry per target. `errors` need only be right up to a factor, which is calibrated."""

    values: np.ndarray
    errors: np.ndarray | float = 1.0
    at_bound: np.ndarray | bool = False
    plain: np.ndarray | None = None  # the values before any correction of the estimator's own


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

    def preferred_inputs(self) -> np.ndarray:
        """The sub-cubes, by (unit, x, y, z), that most excite some units of a network."""
        return np.empty((0, 0, 0, 0))


def estimator_class(name: str) -> type[Estimator]:
    module, class_name = ESTIMATORS[name].home.split(":")
    return getattr(import_module(f"hpcosmo.estimators.{module}"), class_name)
