"""Measuring the spectrum of a user's snapshot."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.compute.devices import HOST
from hpcosmo.core.errors import UserError
from hpcosmo.core.files import write_text
from hpcosmo.core.progress import log
from hpcosmo.dataset.geometry import Binning
from hpcosmo.mesh.assignment import MAX_MESH, grid_bytes
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.teams import Team
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.device import device_for_binning
from hpcosmo.snapshots.grid import GridSnapshot
from hpcosmo.snapshots.opening import ReadOptions, open_with
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.spectrum import DEFAULT_SCHEME, MIN_MESH, grid_spectrum, particle_spectrum
from hpcosmo.statistics.spectrum_file import format_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

DEFAULT_MESH = 256


def write_spectrum(
    path: Path,
    options: ReadOptions,
    output: Path | None,
    mesh: int | None,
    interlaced: bool,
    device_choice: str,
    comm: Intracomm,
) -> str:
    """A snapshot's spectrum as text, which also goes to `output`. The ranks share the mesh."""
    snapshot, team = open_with(path, options), Team(comm)
    box_size = snapshot.require_readable()
    if output and output.exists() and any(map(output.samefile, snapshot.contents.files)):
        raise UserError(f"{output}: is the snapshot itself; choose another output")
    if snapshot.contents.only_groups:
        log.warning("%s holds only the particles in halos, not all the matter", snapshot.path)
    spectrum: Spectrum
    if isinstance(snapshot, GridSnapshot):
        size, scheme, interlaced = snapshot.grids.size, snapshot.scheme, False
        if mesh not in (None, size):
            raise UserError(f"{snapshot.path}: is a {size}³ grid; leave out --mesh")
        require_memory("the spectrum", 2 * grid_bytes(0, size) / team.size, comm)
        mesh, spectrum = size, grid_spectrum(snapshot.density(team), box_size, scheme, team)
    else:
        assert isinstance(snapshot, ParticleSnapshot)
        mesh, scheme = DEFAULT_MESH if mesh is None else mesh, options.scheme or DEFAULT_SCHEME
        memory = (1 + interlaced) * grid_bytes(snapshot.particles, mesh) / team.size
        require_memory("the spectrum", memory, comm)
        chunks, count = snapshot.chunks(team), snapshot.particles
        device = HOST
        if team.size == 1 and MIN_MESH <= mesh <= MAX_MESH:
            geometry = Binning(grid=MIN_MESH, spectrum_mesh=mesh).in_box(box_size)
            device = device_for_binning(device_choice, geometry, [count], comm)
        spectrum = particle_spectrum(
            chunks, count, box_size, mesh, scheme, interlaced, team, device=device
        )
    notes = {
        "snapshot": str(snapshot.path),
        "particles": snapshot.particles or None,
        "box_size": box_size,
        "redshift": snapshot.redshift,
        "mesh": mesh,
        "scheme": scheme,
        "interlaced": interlaced,
    }
    text = format_spectrum(spectrum, notes)
    if output:
        on_root(comm, lambda: write_text(output, text))
    return text
