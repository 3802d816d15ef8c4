"""What an estimator is given to learn from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

import numpy as np

from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.scales import Offsets, to_learnt
from hpcosmo.parallel.sharing import map_over_ranks

if TYPE_CHECKING:
    import torch
    from mpi4py.MPI import Intracomm

Result = TypeVar("Result")

# All that an estimator has learnt. Plain arrays, so that loading a model runs no code.
State: TypeAlias = dict[str, np.ndarray]


class RuntimeSettings(Settings):
    """Choices that change results only by rounding, and so may change when a job resumes."""

    gradients: Literal["auto", "horovod", "ddp"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"


@dataclass(frozen=True)
class TrainingJob:
    """What `Estimator.fit` learns from. Every rank gets the same.

    - `dataset`: the `Dataset`
    - `split`: cube indices, as `.train`, `.validation` and `.test`; leave the last alone
    - `targets`, `labels`: the parameters' names, and their values by (cube, target)
    - `seed`: for any random numbers
    - `comm`, `device`: the MPI communicator, and this rank's torch device
    - `checkpoint`: a path where unfinished work may be kept; it is deleted after the fit
    - `states`: the states of the estimators that this one `builds_on`, by name
    """

    dataset: Dataset
    split: Split
    targets: list[str]
    seed: int
    comm: Intracomm
    checkpoint: Path
    runtime: RuntimeSettings
    device: torch.device
    states: dict[str, State] = field(default_factory=dict)
    simulation: np.ndarray | None = None  # by cube, if it differs from the dataset's own
    with_sets: bool = False  # whether cubes come with their cosine coefficients
    logarithms: Offsets | None = None
    gpu_bytes: float = np.inf  # the memory that this rank can use on its GPU

    def cube(self, index: int) -> Cube:
        """One `Cube`, on this rank's device."""
        return moved(self.dataset.cube(index, self.with_sets), self.device)

    def map(
        self, work: Callable[[Cube], Result], cubes: np.ndarray, label: str = "cubes"
    ) -> list[Result]:
        """`work(cube)` for each index in `cubes`. The ranks share the calls, and all get the list.

        Every rank must call it, and `work` must make no MPI calls. `label` names the progress bar.
        """
        return map_over_ranks(self.comm, cubes.tolist(), lambda n: work(self.cube(n)), label)

    def simulations_of(self, cubes: np.ndarray) -> np.ndarray:
        """A number for each cube, shared by those that cross-validation must keep together."""
        return (self.dataset.simulation if self.simulation is None else self.simulation)[cubes]

    def solvers_of(self, cubes: np.ndarray) -> np.ndarray | None:
        # Each cube's family of solver settings, if those vary.
        return None if self.dataset.solvers is None else self.dataset.solvers[cubes]

    @property
    def known_cubes(self) -> np.ndarray:
        # The training cubes, then the validation cubes.
        return np.concatenate([self.split.train, self.split.validation])

    @property
    def offsets(self) -> Offsets:
        return self.logarithms or [None] * len(self.targets)

    @property
    def labels(self) -> np.ndarray:
        # On the scales that the estimator learns and predicts on.
        return to_learnt(self.offsets, self.dataset.labels(self.targets))


def moved(cube: Cube, device: torch.device) -> Cube:
    """Estimators work on the device that holds a cube's density."""
    import torch

    if device.type == "cpu":
        return cube
    return replace(cube, density=torch.tensor(cube.density, device=device))
