"""From nothing to the model's file."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.core.archives import to_arrays
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.cosmology.linear_table import LinearTable
from hpcosmo.models.dark_matter.file import NAME
from hpcosmo.models.dark_matter.model import DarkMatterModel
from hpcosmo.models.dark_matter.ranges import RANGES, TARGETS
from hpcosmo.models.description import Description
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.dark_matter.design import design
from hpcosmo.pipeline.dark_matter.fit_spectrum import fit_spectrum_emulator
from hpcosmo.pipeline.dark_matter.fit_summaries import find_coordinates, fit_level
from hpcosmo.pipeline.dark_matter.runs import Result, load_results, run_missing
from hpcosmo.statistics.pyramid import LEVELS

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_SHARES = (0.25, 100.0)  # fewer runs cannot give the covariances


def build_model(folder: Path, share: float, comm: Intracomm) -> Path:
    """Collective and resumable. A larger `share` adds to the runs that are there."""
    if not _SHARES[0] <= share <= _SHARES[1]:
        raise UserError(
            "the share must lie between {:g} and {:g}, not {:g}".format(*_SHARES, share)
        )
    runs, path = design(share), folder / f"{NAME}.npz"
    require_memory("the suite", max(run.settings.peak_bytes for run in runs), comm)
    with exclusive(path, comm):
        table = LinearTable.computed(RANGES, comm)
        run_missing(runs, table, folder / "runs", comm)
        log.info("fitting the emulators to %d runs", len(runs))
        on_root(comm, lambda: fit_model(load_results(runs, folder / "runs"), table).save(path))
    return path


def fit_model(results: list[Result], table: LinearTable) -> DarkMatterModel:
    coordinates = find_coordinates([one for one in results if one.run.kind == "box"], table)
    state = to_arrays(table, "linear") | to_arrays(coordinates, "coordinates")
    state |= to_arrays(fit_spectrum_emulator(results, table), "spectrum")
    for level in range(LEVELS):
        state |= to_arrays(fit_level(level, results, table, coordinates), f"level_{level}")
    # Only errors come from these, which are the largest arrays.
    single = [name for name in state if name.endswith((".uncertainty", ".slopes"))]
    state |= {name: state[name].astype(np.float32) for name in single}
    counts = [one.run.settings.particles**3 for one in results if one.run.kind == "box"]
    description = Description(
        estimator=NAME,
        targets=TARGETS,
        recipe={"dataset": NAME, "runs": len(results)},
        ranges=RANGES,
        particles=(min(counts), max(counts)),
        solvers=["p3m", "particle-mesh"],
        validation_error=(),
    )
    return DarkMatterModel(description, state)
