"""Running the design, with one small file for each run."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.core.files import replacing
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.draws import LinearPower
from hpcosmo.cosmology.linear_table import LinearTable, as_columns
from hpcosmo.mesh.assignment import paint
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.sharing import share_out
from hpcosmo.parallel.teams import ALONE
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.dark_matter.design import Run
from hpcosmo.statistics.pyramid import SCHEME, summarise_levels
from hpcosmo.statistics.spectrum import grid_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_missing(runs: list[Run], table: LinearTable, folder: Path, comm: Intracomm) -> None:
    """Collective and resumable."""
    missing = on_root(comm, lambda: [run for run in runs if not path_of(run, folder).exists()])
    for run, found in share_out(comm, missing, lambda run: measure(run, table), "simulate"):
        with replacing(path_of(run, folder)) as draft:
            np.savez(draft, allow_pickle=False, **found)


def path_of(run: Run, folder: Path) -> Path:
    return folder / f"{run.name}.npz"


def linear_power(run: Run, table: LinearTable) -> LinearPower:
    spectra = table.spectra(as_columns(run.parameters | {"redshift": 0.0}))
    return lambda k: spectra.power(np.ravel(k))[0].reshape(np.shape(k))


def measure(run: Run, table: LinearTable) -> dict[str, np.ndarray]:
    """The "power" in shells and the "summaries", each by (output, entry)."""
    cosmology, box_size = Cosmology(**run.parameters), run.settings.box_size
    power, summaries = [], []
    for universe in run_simulation(run.settings, cosmology, linear_power(run, table), run.seed):
        density = paint(universe.positions, box_size, run.cells, SCHEME).astype(np.float32)
        density *= run.cells**3 / universe.particles
        power.append(grid_spectrum(density, box_size, SCHEME, ALONE).power)
        if run.kind not in ("wide", "coarse"):
            summaries.append(list(summarise_levels(density).values()))
    return {"power": np.array(power), "summaries": np.array(summaries)}
