"""Measuring the spectrum of a user's snapshot."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.compute.devices import HOST
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.cosmology.parameters import FACTS
from hpcosmo.dataset.geometry import Binning
from hpcosmo.mesh.assignment import MAX_MESH, grid_bytes
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.teams import Team
from hpcosmo.pipeline.device import device_for_binning
from hpcosmo.snapshots.contents import DARK_MATTER
from hpcosmo.snapshots.grid import GridSnapshot
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.snapshot import Snapshot
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.spectrum import DEFAULT_SCHEME, MIN_MESH, grid_spectrum, particle_spectrum
from hpcosmo.statistics.spectrum_file import own_notes

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

DEFAULT_MESH = 256
_BARYON_TYPES = {0, 4, 5}


def snapshot_spectrum(
    snapshot: Snapshot,
    mesh: int | None,
    scheme: str | None,
    interlaced: bool,
    device_choice: str,
    comm: Intracomm,
) -> Spectrum:
    """With what the snapshot states, and how it was measured. The ranks share the mesh."""
    box_size, team = snapshot.require_readable(), Team(comm)
    types, matter = None, None
    if isinstance(snapshot, GridSnapshot):
        if mesh not in (None, snapshot.grids.size):
            raise UserError(f"{snapshot.path}: is a {snapshot.grids.size}³ grid; leave out --mesh")
        mesh, scheme, interlaced = snapshot.grids.size, snapshot.scheme, False
        require_memory("the spectrum", 2 * grid_bytes(0, mesh) / team.size, comm)
        spectrum = grid_spectrum(snapshot.density(team), box_size, scheme, team)
    else:
        assert isinstance(snapshot, ParticleSnapshot)
        types = sorted({block.particle_type for block in snapshot.blocks})
        matter = _matter_of(snapshot, set(types))
        mesh, scheme = DEFAULT_MESH if mesh is None else mesh, scheme or DEFAULT_SCHEME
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
    # Ωm and σ8 are left out: they are what a fit is to find.
    stated = snapshot.contents.parameters
    known = [name for name in FACTS if name in stated and name not in ("omega_m", "sigma_8")]
    method = {"particles": snapshot.particles or None, "types": types, "mesh": mesh}
    return replace(
        spectrum,
        parameters={name: float(stated[name]) for name in known},
        matter=matter,
        method=method | {"scheme": scheme, "interlaced": interlaced},
    )


def require_replaceable(output: Path, snapshot: Snapshot) -> None:
    """Only an empty file, or a spectrum of this very snapshot, may be written over."""
    if not output.is_file() or not output.stat().st_size:
        return
    if any(map(output.samefile, snapshot.contents.files)):
        raise UserError(f"{output}: is the snapshot itself; choose another output")
    notes = own_notes(output) or {}
    # Spectra from before digests were recorded name the snapshot's path.
    same_path = Path(str(notes.get("snapshot"))).resolve() == snapshot.path.resolve()
    if not (notes["digest"] == snapshot.digest if "digest" in notes else same_path):
        raise UserError(
            f"{output}: is no spectrum of this snapshot, and would be overwritten; remove it, or "
            "choose another output"
        )


def _matter_of(snapshot: ParticleSnapshot, types: set[int]) -> str:
    """What the selected particles stand for."""
    if snapshot.contents.only_groups:
        log.warning("%s holds only halos or their particles, not all the matter", snapshot.path)
        return "halos"
    present = {block.particle_type for block in snapshot.contents.blocks if block.count}
    if DARK_MATTER in types:
        return "total" if snapshot.contents.neutrino_type in types else "cold"
    if DARK_MATTER not in present and types - _BARYON_TYPES:
        return "cold"
    return f"particles of type {','.join(map(str, sorted(types)))} alone"
