"""Painting a stream of particles on grids that a team of ranks holds in slabs of x-planes."""

from collections.abc import Iterable, Sequence

import numpy as np
from numba import uint64
from numpy.typing import ArrayLike

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.sorting import group_by_key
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
    """Send each particle to every rank whose slab it may touch, keeping their order.

    `reach` is how far a particle's mass can land from it, as a fraction of the box.
    """
    positions = np.ascontiguousarray(positions, np.result_type(np.float32, positions))
    return send(positions, masses, *_group_by_rank(positions, box_size, reach, team.size), team)


def send(
    positions: np.ndarray,
    masses: ArrayLike | None,
    order: np.ndarray,
    counts: np.ndarray,
    team: Team,
) -> tuple[np.ndarray, np.ndarray | None]:
    """Send counts[r] of the particles in `order` to rank r; gives those that arrive."""
    double = any(team.gather(positions.dtype.itemsize > 4))
    leaving = np.asarray(positions.take(order, axis=0), np.float64 if double else np.float32)
    arrived = team.exchange(leaving.reshape(-1), 3 * counts).reshape(-1, 3)
    if masses is None:
        return arrived, None
    return arrived, team.exchange(np.asarray(masses, np.float64).take(order), counts)


def _group_by_rank(
    positions: np.ndarray, box_size: float, reach: float, ranks: int
) -> tuple[np.ndarray, np.ndarray]:
    """The particles' indices, grouped by the ranks that need them, and each group's size."""
    particles, receivers = _deliveries(positions, ranks / box_size, reach * ranks, ranks)
    starts, order = np.empty(ranks + 1, np.int64), np.empty(len(particles), np.int64)
    group_by_key(starts, order, receivers)
    return particles.take(order), np.diff(starts)


@kernel
def _deliveries(
    positions: np.ndarray, slabs_per_length: float, reach: float, ranks: int
) -> tuple[np.ndarray, np.ndarray]:
    """A particle and a rank for each slab within `reach`, in slabs, of a particle."""
    most_per_particle = min(ranks, int(2 * reach) + 2)
    particles = np.empty(len(positions) * most_per_particle, np.int64)
    receivers = np.empty(len(particles), np.int32)
    count = 0
    for particle in range(len(positions)):
        x = positions[particle, 0] * slabs_per_length
        first, last = int(np.floor(x - reach)), int(np.floor(x + reach))
        for step in range(min(last - first + 1, most_per_particle)):
            slab = first + step
            particles[uint64(count)] = particle
            receivers[uint64(count)] = slab if 0 <= slab < ranks else slab % ranks
            count += 1
    return particles[:count], receivers[:count]
