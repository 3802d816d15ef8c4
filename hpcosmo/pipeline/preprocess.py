"""The preprocess stage: users' snapshots into dataset.h5."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.dataset.cubes import Cube, reduce_to_cube
from hpcosmo.dataset.geometry import Binning, Geometry
from hpcosmo.dataset.layout import Blueprint
from hpcosmo.dataset.writer import rows_to_do, writing_dataset
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.resources import require_disk
from hpcosmo.parallel.teams import Team, Teams
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline import cost
from hpcosmo.pipeline.device import device_for_binning
from hpcosmo.snapshots.headers import Header, raise_together, read_headers
from hpcosmo.snapshots.labels.labelling import label_snapshots
from hpcosmo.snapshots.opening import ReadOptions

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_SAME_BOX = 1e-3


def preprocess(
    patterns: Sequence[str],
    path: Path,
    binning: dict[str, Any],
    options: ReadOptions,
    table: Path | None,
    first_row: int | None,
    device_choice: str,
    comm: Intracomm,
) -> None:
    """Collective. A snapshot that turns out bad is listed at the end, and costs only its cube."""
    entries = read_headers(patterns, options, comm)
    geometry = _geometry(entries, binning, options.scheme)
    blueprint = on_root(comm, lambda: _blueprint(entries, geometry, options, table, first_row))
    log.info("%d snapshot(s), labelled with: %s", len(entries), ", ".join(blueprint.parameters))

    def list_rows() -> list[int]:
        rows, _ = rows_to_do(path, blueprint)
        require_disk((path, len(rows) * geometry.cube_bytes))
        return rows

    def reduce(row: int, team: Team) -> Cube | UserError:
        try:
            return reduce_to_cube(team.together(entries[row].open), geometry, team, device)
        except UserError as error:
            return error.with_traceback(None)  # which would keep the grids alive

    faults = {}
    with exclusive(path, comm):
        rows = on_root(comm, list_rows)
        if not rows:
            log.info("%s is complete", path)
            return
        particles = [entries[row].particles for row in rows]
        device = device_for_binning(device_choice, geometry, particles, comm)
        teams = Teams(comm, len(rows), cost.READING_BYTES, geometry.reduction_bytes(max(particles)))
        with writing_dataset(path, blueprint, comm) as writer:
            for row, result in teams.share_out(rows, reduce, "preprocess"):
                if isinstance(result, UserError):
                    faults[row] = result
                else:
                    writer.write(row, result, team=teams.own)
    faults = {row: fault for part in comm.allgather(faults) for row, fault in part.items()}
    raise_together(
        [faults[row] for row in sorted(faults)],
        f"{path} lacks these {len(faults)} of its {len(entries)} cubes; the same command adds them",
    )


def _geometry(entries: list[Header], binning: dict[str, Any], scheme: str | None) -> Geometry:
    first = entries[0]
    for entry in entries:
        if abs(entry.box_size / first.box_size - 1) > _SAME_BOX:
            raise UserError(
                f"{entry.name}: its box is {entry.box_size:g} Mpc/h, but that of {first.name} is "
                f"{first.box_size:g}; make one dataset for each box size"
            )
        if entry.ready_grid != first.ready_grid:
            raise UserError(
                f"{entry.name}: is not the same kind of grid, or of particles, as {first.name}; "
                "make one dataset for each"
            )
    given = {"scheme": scheme and scheme.lower(), **binning}
    if first.ready_grid:
        if binning["sets"]:
            raise UserError(f"{first.name}: is a grid, and --sets needs particles")
        size, scheme = first.ready_grid
        grid = binning["grid"] or size
        # Merging voxels keeps a histogram a histogram, but changes any other scheme.
        if grid != size and (grid < 1 or size % grid or scheme != "ngp"):
            raise UserError(f"{first.name}: is a {size}³ {scheme} grid; give --grid {size}")
        given = {"scheme": scheme, "grid": grid, "spectrum_mesh": size}
    elif not binning["grid"]:
        raise UserError(f"{first.name}: holds particles; give --grid, the voxels per side")
    given = {key: value for key, value in given.items() if value is not None}
    return Binning.checked(given, "preprocess").in_box(first.box_size)


def _blueprint(
    entries: list[Header],
    geometry: Geometry,
    options: ReadOptions,
    table: Path | None,
    first_row: int | None,
) -> Blueprint:
    parameters, simulation = label_snapshots(entries, table, first_row)
    particles = np.array([entry.particles for entry in entries])
    listing = repr([(str(entry.first_file), entry.stacked) for entry in entries])
    recipe = {
        "snapshots": f"{len(entries)} (list {hashlib.sha256(listing.encode()).hexdigest()[:8]})",
        "reading": asdict(options) | {"types": sorted(options.types or ()), "scheme": None},
        "geometry": geometry.as_dict(),
    }
    return Blueprint(
        geometry, parameters, simulation, particles, recipe, {}, sources=[e.name for e in entries]
    )
