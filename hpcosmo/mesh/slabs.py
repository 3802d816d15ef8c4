"""Painting a stream of particles on grids that a team of ranks holds in slabs of x-planes."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.mesh.assignment import Canvas, deposit
from hpcosmo.parallel.teams import Team

# Positions (n, 3) in Mpc/h, and their masses or None if these are equal.
Chunk = tuple[np.ndarray, ArrayLike | None]

# How far a particle's mass can land from it, in cells: half the widest stencil, the interlacing
# shift, and the rounding of slab edges to whole planes.
_REACH = 3.5


def paint_chunks(
    canvases: Sequence[Canvas], chunks: Iterable[Chunk], box_size: float, team: Team
) -> tuple[float, float]:
    """Add every rank's chunks to all the canvases. Gives the sums of mass and of its square.

    Each rank must give the same number of chunks, empty ones if need be.
    """
    reach = _REACH / min(canvas.slab.shape[1] for canvas in canvases)
    totals = np.zeros(2)
    for positions, weights in chunks:
        masses = None if weights is None else np.asarray(weights)
        own = positions, masses
        if team.size > 1:
            own = _route(positions, masses, box_size, reach, team)
        deposit(canvases, own[0], box_size, own[1])
        if masses is None:
            totals += len(positions)
        else:
            totals += masses.sum(dtype=float), np.einsum("i,i", masses, masses, dtype=float)
    mass, squared_mass = team.sum(totals)
    return mass, squared_mass


def _route(
    positions: np.ndarray, masses: np.ndarray | None, box_size: float, reach: float, team: Team
) -> tuple[np.ndarray, np.ndarray | None]:
    """Send each particle to every rank whose slab it may touch, keeping their order."""
    wide = any(team.gather(positions.dtype.itemsize > 4))
    positions = np.ascontiguousarray(positions, np.float64 if wide else np.float32)
    counts = np.zeros(team.size, np.int64)
    order = _order_by_rank(counts, positions, team.size / box_size, reach * team.size)
    arrived = team.exchange(positions.take(order, axis=0).reshape(-1), 3 * counts).reshape(-1, 3)
    if masses is None:
        return arrived, None
    return arrived, team.exchange(masses.astype(np.float64).take(order), counts)


@inline
def _ranks_near(x: float, reach: float, ranks: int) -> tuple[int, int]:
    """The first rank near x, where slabs are one unit wide, and how many there are."""
    first = int(np.floor(x - reach))
    count = min(ranks, int(np.floor(x + reach)) - first + 1)
    return (first if 0 <= first < ranks else first % ranks), count


@kernel
def _order_by_rank(
    counts: np.ndarray, positions: np.ndarray, scale: float, reach: float
) -> np.ndarray:
    """A counting sort: fills `counts`, and gives the particles' indices grouped by rank."""
    ranks = len(counts)
    for particle in range(len(positions)):
        first, count = _ranks_near(positions[particle, 0] * scale, reach, ranks)
        for rank in range(first, first + count):
            counts[rank if rank < ranks else rank - ranks] += 1
    ends = np.cumsum(counts) - counts
    order = np.empty(counts.sum(), np.int64)
    for particle in range(len(positions)):
        first, count = _ranks_near(positions[particle, 0] * scale, reach, ranks)
        for rank in range(first, first + count):
            wrapped = rank if rank < ranks else rank - ranks
            order[ends[wrapped]] = particle
            ends[wrapped] += 1
    return order
