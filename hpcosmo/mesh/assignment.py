"""Assigning particle masses to a periodic grid.

Each thread owns a range of x-planes and writes nowhere else, so there are no races, and every
node sums its particles in their given order, whatever the number of threads. A first pass notes
which bands of planes each block of particles lies in; a thread then skips the blocks that miss
its range. Speed is bound by the scattered writes: by the cache if neighbours in the array are
neighbours in space, and by memory latency if they are not.
"""

import math
import operator

import numpy as np
from numba import float32, int64, uint64
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.parallel.kernels import inline, kernel
from hpcosmo.parallel.threads import in_ranges

# Nodes touched along each axis, which is also the power of the sinc window.
ORDERS = {"ngp": 1, "cic": 2, "tsc": 3, "pcs": 4}

MAX_MESH = 16384
CHUNK = 1 << 22  # particles converted or read at a time

_BLOCK = 256
_BANDS = 64  # the bits of a mask
_MAX_CELLS_AWAY = 2.0**40
# Above this many particles a node on average, float32 sums would lose mass in the peaks.
_FLOAT32_LOAD = 8


def paint(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    scheme: str = "cic",
    weights: ArrayLike | None = None,
) -> np.ndarray:
    """Mass per node, with nodes at i × box_size / mesh; positions outside the box are wrapped.

    `positions` is (n, 3), in the units of `box_size`. Each particle has mass 1 unless `weights`
    is given. The grid is float32, or float64 when there are over 8 particles a node.
    """
    check_mesh(box_size, mesh, scheme)
    positions = np.asarray(positions)
    grid = np.zeros((mesh,) * 3, summing_type(positions.size // 3, mesh))
    deposit(grid, positions, box_size, scheme, weights)
    return grid


def check_mesh(box_size: float, mesh: int, scheme: str) -> None:
    require_positive("the box size", box_size)
    require_choice("assignment scheme", scheme.lower(), ORDERS)
    if not 1 <= operator.index(mesh) <= MAX_MESH:
        raise UserError(f"the mesh must have 1 to {MAX_MESH} cells a side, not {mesh}")


def summing_type(particles: int, mesh: int) -> type[np.floating]:
    return np.float64 if particles > _FLOAT32_LOAD * mesh**3 else np.float32


def grid_bytes(particles: int, mesh: int) -> int:
    """Memory for one float32 grid, and for its float64 sums if it needs them."""
    return mesh**3 * (12 if summing_type(particles, mesh) is np.float64 else 4)


def deposit(
    grid: np.ndarray,
    positions: np.ndarray,
    box_size: float,
    scheme: str,
    weights: ArrayLike | None = None,
    *,
    shift: float = 0.0,
    first_plane: int = 0,
) -> None:
    """Add particles, moved by `shift` cells along each axis, to a C-contiguous `grid`.

    The mesh size is grid.shape[1]. The last axis may be padded, and the first may hold only the
    planes from `first_plane` on; mass that falls on other planes is left out.
    """
    if positions.ndim != 2 or positions.shape[1] != 3 or positions.dtype.kind not in "fiu":
        raise UserError(
            f"positions must be real numbers of shape (n, 3), not {positions.dtype} "
            f"of shape {positions.shape}"
        )
    if weights is not None and np.shape(weights) != (len(positions),):
        raise UserError(f"weights must have shape ({len(positions)},), not {np.shape(weights)}")
    masses = np.empty(0) if weights is None else np.asarray(weights)
    precision = np.float32 if positions.dtype.itemsize <= 4 else np.float64
    for start in range(0, len(positions), CHUNK):
        chunk = slice(start, start + CHUNK)
        _deposit_chunk(
            grid,
            _kernel_view(positions[chunk], precision),
            _kernel_view(masses[chunk], np.float64),
            ORDERS[scheme.lower()],
            grid.shape[1] / box_size,
            shift,
            first_plane,
        )


def _kernel_view(array: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Flat and read-only, so that one compiled kernel serves every kind of array."""
    view = np.ascontiguousarray(array, dtype).reshape(-1)
    view.flags.writeable = False
    return view


def _deposit_chunk(
    grid: np.ndarray,
    positions: np.ndarray,
    masses: np.ndarray,
    order: int,
    scale: float,
    shift: float,
    first_plane: int,
) -> None:
    mesh = grid.shape[1]
    offset = shift + 1 - order / 2  # so that flooring gives a particle's first node
    bands = np.zeros(-(-len(positions) // (3 * _BLOCK)), np.uint64)
    in_ranges(
        lambda *blocks: _mark_bands(bands, *blocks, positions, scale, offset, mesh), len(bands)
    )
    if not bands.all() or not np.isfinite(masses).all():
        raise UserError("some positions or weights are NaN, infinite or absurdly large")

    def fill(start: int, stop: int) -> None:
        low = first_plane + start
        reaching_nodes = np.arange(low - order + 1, first_plane + stop) % mesh
        wanted = np.bitwise_or.reduce(1 << (reaching_nodes * _BANDS // mesh).astype(np.uint64))
        blocks = np.flatnonzero(bands & wanted)
        stencil = tuple(range(order))  # its length is known at compile time
        _add_blocks(grid[start:stop], low, blocks, positions, masses, stencil, scale, offset)

    if len(grid):
        in_ranges(fill, len(grid))


@inline
def locate(cells: float, mesh: int) -> tuple[int, float]:
    """The node at or below a coordinate given in cells, wrapped, and the distance from it."""
    below = np.floor(cells)
    node = int64(below)
    if uint64(node) >= uint64(mesh):
        node %= mesh
    return node, float32(cells - below)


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
def _wrapped(node: int, mesh: int) -> int:
    while node >= mesh:
        node -= mesh
    return node


@kernel
def _mark_bands(
    bands: np.ndarray,
    start: int,
    stop: int,
    positions: np.ndarray,
    scale: float,
    offset: float,
    mesh: int,
) -> None:
    """Set a bit for each band that holds a first node of the block; none if it has a bad value."""
    band_bit = np.empty(mesh, np.uint64)
    for node in range(mesh):
        band_bit[node] = uint64(1) << uint64(node * _BANDS // mesh)
    limit = _MAX_CELLS_AWAY / scale
    for block in range(start, stop):
        values = positions[3 * _BLOCK * block : 3 * _BLOCK * (block + 1)]
        sound = 0
        for index in range(len(values)):
            sound += math.fabs(values[index]) < limit
        if sound == len(values):
            mask = uint64(0)
            for particle in range(len(values) // 3):
                node = locate(values[3 * particle] * scale + offset, mesh)[0]
                mask |= band_bit[uint64(node)]
            bands[block] = mask


@kernel
def _add_blocks(
    planes: np.ndarray,
    first_plane: int,
    blocks: np.ndarray,
    positions: np.ndarray,
    masses: np.ndarray,
    stencil: tuple[int, ...],
    scale: float,
    offset: float,
) -> None:
    order = len(stencil)
    owned, mesh, row_length = planes.shape
    nodes = planes.reshape(-1)
    for block in blocks:
        for particle in range(block * _BLOCK, min((block + 1) * _BLOCK, len(positions) // 3)):
            i, tx = locate(positions[uint64(3 * particle)] * scale + offset, mesh)
            j, ty = locate(positions[uint64(3 * particle + 1)] * scale + offset, mesh)
            k, tz = locate(positions[uint64(3 * particle + 2)] * scale + offset, mesh)
            mass = float32(masses[uint64(particle)]) if len(masses) else float32(1)
            wx, wy, wz = node_weights(order, tx), node_weights(order, ty), node_weights(order, tz)
            i -= first_plane
            if 0 <= i <= owned - order and j <= mesh - order and k <= mesh - order:
                corner = (i * mesh + j) * row_length + k
                for a in range(order):
                    for b in range(order):
                        row = corner + (a * mesh + b) * row_length
                        share = mass * wx[a] * wy[b]
                        for c in range(order):
                            nodes[uint64(row + c)] += share * wz[c]
                continue
            for a in range(order):
                plane = _wrapped(i + first_plane + a, mesh) - first_plane
                if 0 <= plane < owned:
                    for b in range(order):
                        row = (plane * mesh + _wrapped(j + b, mesh)) * row_length
                        share = mass * wx[a] * wy[b]
                        for c in range(order):
                            nodes[uint64(row + _wrapped(k + c, mesh))] += share * wz[c]
