"""Weighted points in a periodic box, which can be read more than once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.chunks import pieces
from hpcosmo.mesh.assignment import check_particles
from hpcosmo.mesh.field import Field, paint_field
from hpcosmo.mesh.slabs import Chunk
from hpcosmo.parallel.teams import ALONE, Team

_CHUNK = 1 << 25  # bounds the scratch arrays, yet is enough to paint shuffled points at full speed


@dataclass(frozen=True)
class Tracers:
    """Particles, halos or galaxies. Each call of `chunks` gives this rank's part anew."""

    chunks: Callable[[], Iterable[Chunk]]
    count: int  # on all the ranks
    box_size: float
    team: Team = ALONE

    def paint(self, mesh: int, scheme: str, interlaced: bool) -> Field:
        chunks, team = self.chunks(), self.team
        return paint_field(chunks, self.count, self.box_size, mesh, scheme, interlaced, team)


def tracers_of(positions: ArrayLike, weights: ArrayLike | None, box_size: float) -> Tracers:
    """Of arrays that one process holds."""
    points = np.asarray(positions)
    check_particles(points, weights)
    masses = None if weights is None else np.asarray(weights)
    chunks = [
        (points[rows], None if masses is None else masses[rows])
        for rows in pieces(len(points), _CHUNK)
    ]
    return Tracers(lambda: chunks, len(points), box_size)
