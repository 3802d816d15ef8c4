"""Measuring the bispectrum of a user's snapshot."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.teams import Team
from hpcosmo.pipeline.snapshot_fields import Meshing, described, tracers_or_field
from hpcosmo.snapshots.snapshot import Snapshot
from hpcosmo.statistics.bispectrum import tracer_bispectrum
from hpcosmo.statistics.triangle_bins import Bispectrum, TriangleBins
from hpcosmo.statistics.triangle_sums import scratch_bytes

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def snapshot_bispectrum(
    snapshot: Snapshot, meshing: Meshing, bins: TriangleBins, comm: Intracomm
) -> Bispectrum:
    """With how it was measured. The ranks share the mesh, and then the sums over triangles."""
    team = Team(comm)
    memory = meshing.team_bytes(snapshot) / team.size + scratch_bytes(bins)
    require_memory("the bispectrum", memory, comm)
    source = tracers_or_field(snapshot, team)
    found = tracer_bispectrum(source, meshing.mesh, bins, meshing.scheme, meshing.interlaced)
    return described(found, snapshot, meshing)
