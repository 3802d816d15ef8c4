"""Which nodes a particle touches, and with what weights. Branch-free, so loops vectorise."""

import numpy as np
from numba import float32, int32, uint64

from hpcosmo.compute.kernels import inline

# Nodes touched along each axis, which is also the power of the sinc window.
ORDERS = {"ngp": 1, "cic": 2, "tsc": 3, "pcs": 4}

# `locate` is exact for coordinates within this many cells of the box, even in float32.
MAX_CELLS_AWAY = 2.0**23

# Kernels work on blocks of particles, through flat tables whose rows are a block long.
BLOCK = 256
LOOK_AHEAD = 12  # particles between prefetching a stencil and using it


@inline
def locate(cells: float, mesh: float) -> tuple[int, float]:
    """The node at or below a coordinate in cells, wrapped, and the distance from it.

    `mesh` has the coordinate's floating-point type.
    """
    below = np.floor(cells)
    return int32(below - mesh * np.floor(below / mesh)), float32(cells - below)


@inline
def wrapped(node: int, mesh: int) -> int:
    """For a node up to three past the last; twice round only on a mesh of 1 or 2."""
    node = int32(node - mesh if node >= mesh else node)
    return node if node < mesh else int32(0)


@inline
def node_weights(order: int, t: float) -> tuple[float, float, float, float]:
    """B-spline weights of consecutive nodes, for the fraction t that `locate` gives."""
    zero, half, one = float32(0), float32(0.5), float32(1)
    s = one - t
    if order == 1:
        return one, zero, zero, zero
    if order == 2:
        return s, t, zero, zero
    if order == 3:
        return half * s * s, half + s * t, half * t * t, zero
    sixth, two_thirds = float32(1 / 6), float32(2 / 3)
    return (
        sixth * s * s * s,
        two_thirds - t * t * (one - half * t),
        two_thirds - s * s * (one - half * s),
        sixth * t * t * t,
    )


@inline
def cell(row: int, n: int) -> int:
    """Unsigned, which spares numba's handling of negative indices."""
    return uint64(row * BLOCK + n)


@inline
def entries(table: np.ndarray, row: int, n: int) -> tuple[float, float, float, float]:
    """Particle n in four rows of a table; the compiler drops those that go unused."""
    return (
        table[cell(row, n)],
        table[cell(row + 1, n)],
        table[cell(row + 2, n)],
        table[cell(row + 3, n)],
    )
