"""Running the design, with one small file for each run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hpcosmo.core.files import replacing
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.linear_table import LinearSpectra, LinearTable, as_columns
from hpcosmo.mesh.assignment import paint
from hpcosmo.models.dark_matter.initial_modes import realised_variances
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.sharing import share_out
from hpcosmo.parallel.teams import ALONE
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.dark_matter.design import REDSHIFTS, Run
from hpcosmo.statistics.pyramid import SCHEME, summarise_levels
from hpcosmo.statistics.spectrum import grid_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Result(NamedTuple):
    run: Run
    power: np.ndarray  # by (output, shell)
    summaries: np.ndarray  # by (output, summary), for all the levels
    linear: np.ndarray  # a box's `realised_variances`, at redshift 0


def load_results(runs: list[Run], folder: Path) -> list[Result]:
    return [Result(run, **np.load(path_of(run, folder))) for run in runs]


def spectra_of(run: Run, table: LinearTable) -> LinearSpectra:
    """At each output."""
    return table.spectra(as_columns(run.parameters | {"redshift": np.array(REDSHIFTS)}))


def run_missing(runs: list[Run], table: LinearTable, folder: Path, comm: Intracomm) -> None:
    """Collective and resumable."""
    missing = on_root(comm, lambda: [run for run in runs if not path_of(run, folder).exists()])
    for run, found in share_out(comm, missing, lambda run: measure(run, table), "simulate"):
        with replacing(path_of(run, folder)) as draft:
            np.savez(draft, allow_pickle=False, **found)


def path_of(run: Run, folder: Path) -> Path:
    return folder / f"{run.name}.npz"


def measure(run: Run, table: LinearTable) -> dict[str, np.ndarray]:
    """The arrays of a `Result`."""
    cosmology, box_size = Cosmology(**run.parameters), run.settings.box_size
    power, summaries = [], []
    for universe in run_simulation(
        run.settings, cosmology, table.initial_power(run.parameters), run.seed
    ):
        density = paint(universe.positions, box_size, run.cells, SCHEME).astype(np.float32)
        density *= run.cells**3 / universe.particles
        power.append(grid_spectrum(density, box_size, SCHEME, ALONE).power)
        if run.kind not in ("wide", "coarse"):
            summaries.append(list(summarise_levels(density).values()))
    linear = np.empty(0)
    if run.kind == "box":
        linear = realised_variances(
            run.settings, table.initial_power(run.parameters), run.seed, run.cells
        )
    return {"power": np.array(power), "summaries": np.array(summaries), "linear": linear}
