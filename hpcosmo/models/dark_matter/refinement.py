"""The summaries' mean, moved to where a few simulations of the snapshot's own size put it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcosmo.cosmology.linear_table import as_columns
from hpcosmo.inference.likelihood import Columns
from hpcosmo.models.dark_matter.ranges import TARGETS
from hpcosmo.models.dark_matter.summary_model import Scatter, SummaryModel

SLOPE_RUNS = 1 + len(TARGETS)


@dataclass(frozen=True)
class RefinedModel:
    """μ(θ) = emulator(θ) + r + S (ln θ − ln θ₀), for the targets θ.

    The first run is at θ₀, and the next two have its phases, with one target changed in each. What
    the emulator misses in them gives S. All the others are at θ₀ with new phases, and r is the mean
    miss there. The runs have fixed amplitudes, so only their phases leave noise in r.
    """

    of_snapshot: SummaryModel
    of_runs: SummaryModel  # with their solver
    parameters: Columns  # of the runs
    summaries: np.ndarray  # by (run, summary)
    mesh_runs: bool  # whether a particle-mesh code made them, and another code the snapshot

    def smoothing(self, level: int) -> float:
        return self.of_snapshot.smoothing(level)

    def mean(self, parameters: Columns) -> np.ndarray:
        miss, slopes = self._correction
        return self.of_snapshot.mean(parameters) + miss + self._steps(parameters) @ slopes

    def offset(self, parameters: dict[str, float]) -> np.ndarray:
        return self.of_snapshot.offset(parameters)

    def scatter(self, parameters: dict[str, float]) -> Scatter:
        """The emulator still errs on the step from the runs' other settings to the snapshot's."""
        snapshot, scatter = self.of_snapshot, self.of_snapshot.scatter(parameters)
        first_run = {name: values[:1] for name, values in self.parameters.items()}
        others = as_columns(parameters | {name: first_run[name] for name in TARGETS})
        codes = snapshot.codes(snapshot.spectra(others))
        run = self.of_runs.points(snapshot.spectra(first_run))
        error_terms = snapshot.emulator.mean.error_terms
        left = snapshot.emulator_error(error_terms(codes) - error_terms(run), run)
        noise = scatter.phases / len(self._at_centre)
        solver = scatter.solver + self.mesh_runs * scatter.mesh_solver
        return scatter._replace(solver=solver, emulator=left + noise)

    @property
    def _at_centre(self) -> list[int]:
        return [0, *range(SLOPE_RUNS, len(self.summaries))]

    @cached_property
    def _correction(self) -> tuple[np.ndarray, np.ndarray]:
        misses = self.summaries - self.of_runs.mean(self.parameters)
        beside = slice(1, SLOPE_RUNS)
        slopes = np.linalg.pinv(self._steps(self.parameters)[beside]) @ (misses[beside] - misses[0])
        return misses[self._at_centre].mean(axis=0), slopes

    def _steps(self, parameters: Columns) -> np.ndarray:
        return np.transpose([np.log(parameters[one] / self.parameters[one][0]) for one in TARGETS])
