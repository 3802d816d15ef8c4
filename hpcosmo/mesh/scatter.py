"""The threaded loops that add particles to a grid.

Each thread owns a range of x-planes and writes nowhere else, so there are no races, and every
node sums its particles in the same order whatever the number of threads. A first pass finds the
planes that each block of particles spans. The ranges are then cut to hold equal work, and each
thread skips the blocks that miss its own. Within a block, nodes and weights are worked out in
vector loops, and the stencils are then added one by one. Those scattered additions bound the speed,
even when the grid is in the cache.
"""

import numpy as np
from numba import float32, int32, uint32, uint64

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.simd import add_scaled, prefetch
from hpcosmo.compute.threads import for_each, in_ranges, thread_count
from hpcosmo.core.errors import UserError
from hpcosmo.mesh.stencils import (
    BLOCK,
    MAX_CELLS_AWAY,
    cell,
    entries,
    locate,
    node_weights,
    wrapped,
)

Stencil = tuple[int, ...]  # of `order` entries: a length is known at compile time


# Rows of a block's two tables, each BLOCK long. One holds flat offsets, and the other weights.
_X, _Y, _Z = 0, 4, 8  # each followed by the stencil's further nodes
_TOUCHES = 9
_IS_X = (np.arange(3 * BLOCK) % 3 == 0).astype(np.int32)  # cheaper than strided loads
_LOOK_AHEAD = 48  # particles between prefetching a stencil and adding it


def scatter(
    grid: np.ndarray,
    first_plane: int,
    positions: np.ndarray,
    masses: np.ndarray,
    order: int,
    scale: float,
    shift: float,
) -> None:
    """`positions` is flat, and in cells once multiplied by `scale`; `masses` is empty for 1s."""
    mesh, real = grid.shape[1], positions.dtype.type
    # The offset makes flooring give a particle's first node.
    frame = real(scale), real(shift + 1 - order / 2), real(mesh)
    spans = np.empty((-(-len(positions) // (3 * BLOCK)), 2), np.int32)
    in_ranges(lambda *blocks: _find_spans(spans, *blocks, positions, *frame), len(spans))
    if not (spans[:, 1].all() and np.isfinite(masses).all()):
        raise UserError("some positions or weights are NaN, infinite or absurdly large")
    edges = _balanced_edges(spans, mesh, first_plane, len(grid), thread_count())

    def fill(part: int) -> None:
        start, stop = edges[part : part + 2]
        stencil = tuple(range(order))
        _add(grid[start:stop], first_plane + start, spans, positions, masses, stencil, *frame)

    for_each(fill, len(edges) - 1)


@kernel
def _find_spans(
    spans: np.ndarray,
    start: int,
    stop: int,
    positions: np.ndarray,
    scale: float,
    offset: float,
    mesh: float,
) -> None:
    """Each block's lowest first node along x, and how many follow; none if it has a bad value."""
    limit, size, per_mesh = float32(MAX_CELLS_AWAY), int32(mesh), float32(1) / mesh
    for block in range(start, stop):
        values = positions[3 * BLOCK * block : 3 * BLOCK * (block + 1)]
        # Counted from half a box below the first particle, so that wrapping splits no span.
        origin = np.floor(values[0] * scale - mesh / float32(2))
        bad, low, high = False, size, int32(0)
        for line in range(0, 3 * BLOCK, 16):
            prefetch(positions, 3 * BLOCK * (block + 2) + line)
        for index in range(len(values)):
            cells = values[index] * scale + offset
            bad |= not abs(cells) < limit
            unwrapped = np.floor(cells) - origin
            node = int32(unwrapped - mesh * np.floor(unwrapped * per_mesh))
            low = min(low, node if _IS_X[index] else size)
            high = max(high, node if _IS_X[index] else int32(0))
        # A plane to spare on each side, in case `_add` rounds differently.
        spans[block, 0] = 0 if bad else (low + int(origin) - 1) % size
        spans[block, 1] = 0 if bad else high - low + 3


def _balanced_edges(
    spans: np.ndarray, mesh: int, first_plane: int, planes: int, parts: int
) -> list[int]:
    """Edges of at most `parts` ranges of planes with about equal work."""
    work = np.bincount((spans[:, 0] + spans[:, 1] // 2) % mesh, minlength=mesh)
    before = work[first_plane : first_plane + planes].cumsum()
    inner = before.searchsorted(before[-1] / parts * np.arange(1, parts)) + 1
    return sorted({0, *inner.tolist(), planes})


@kernel
def _add(
    planes: np.ndarray,
    first_plane: int,
    spans: np.ndarray,
    positions: np.ndarray,
    masses: np.ndarray,
    stencil: Stencil,
    scale: float,
    offset: float,
    mesh: float,
) -> None:
    order, nodes = len(stencil), planes.reshape(-1)
    owned, size, _ = planes.shape
    offsets, weights = np.zeros(10 * BLOCK, np.int64), np.zeros(12 * BLOCK, np.float32)
    mass = np.ones(BLOCK, np.float32)
    chosen = np.zeros(BLOCK + _LOOK_AHEAD, np.int64)
    for block in range(len(spans)):
        # The block's stencils reach `depth` planes, from `begin` planes after this thread's first.
        begin, depth = (spans[block, 0] - first_plane) % size, spans[block, 1] + order - 1
        if owned <= begin <= size - depth:
            continue
        values = positions[3 * BLOCK * block : 3 * BLOCK * (block + 1)]
        count = len(values) // 3
        for n in range(count if len(masses) else 0):
            mass[n] = masses[uint64(BLOCK * block + n)]
        for n in range(count):
            x = locate(values[uint64(3 * n)] * scale + offset, mesh)
            y = locate(values[uint64(3 * n + 1)] * scale + offset, mesh)
            z = locate(values[uint64(3 * n + 2)] * scale + offset, mesh)
            _tabulate(offsets, weights, n, stencil, x, y, z, mass[n], first_plane, planes.shape)
        if owned >= min(size, begin + depth):  # all are this thread's, so none need choosing
            for n in range(min(count, _LOOK_AHEAD)):
                _prefetch_stencil(nodes, offsets, n, stencil)
            for n in range(count):
                prefetch(positions, 3 * (BLOCK * (block + 1) + n))
                _prefetch_stencil(nodes, offsets, (n + _LOOK_AHEAD) % BLOCK, stencil)
                # Successive particles are neighbours here, and a pair of nodes that half overlaps
                # the last one's would wait for that to be stored. So pairs go node by node.
                _add_stencil(nodes, offsets, weights, n, stencil, size, order > 2)
            continue
        kept = 0
        for n in range(count):
            chosen[uint64(kept)] = n
            kept += offsets[cell(_TOUCHES, n)]
        for index in range(kept):
            prefetch(positions, 3 * (BLOCK * (block + 1) + index))
            _prefetch_stencil(nodes, offsets, chosen[uint64(index + _LOOK_AHEAD)], stencil)
            _add_stencil(nodes, offsets, weights, chosen[uint64(index)], stencil, size, True)


@inline
def _tabulate(
    offsets: np.ndarray,
    weights: np.ndarray,
    n: int,
    stencil: Stencil,
    x: tuple[int, float],
    y: tuple[int, float],
    z: tuple[int, float],
    mass: float,
    first_plane: int,
    shape: tuple[int, int, int],
) -> None:
    """Enter particle n. Planes that are not this thread's get no weight, at a plane that is."""
    order = len(stencil)
    owned, size, row_length = int32(shape[0]), int32(shape[1]), int32(shape[2])
    wx, wy, wz = node_weights(order, x[1]), node_weights(order, y[1]), node_weights(order, z[1])
    touches = False
    for a in range(order):
        plane = uint32(wrapped(int32(x[0] + a), size) - first_plane)
        mine = plane < uint32(owned)
        touches |= mine
        start = uint64(plane if mine else uint32(0)) * uint32(size * row_length)
        offsets[cell(_X + a, n)] = start + uint32(z[0])
        offsets[cell(_Y + a, n)] = int32(wrapped(int32(y[0] + a), size) * row_length)
        weights[cell(_X + a, n)] = wx[a] * mass if mine else float32(0)
        weights[cell(_Y + a, n)] = wy[a]
        weights[cell(_Z + a, n)] = wz[a]
    offsets[cell(_Z, n)] = z[0]
    offsets[cell(_TOUCHES, n)] = touches


@inline
def _prefetch_stencil(nodes: np.ndarray, offsets: np.ndarray, n: int, stencil: Stencil) -> None:
    order = len(stencil)
    starts, rows = entries(offsets, _X, n), entries(offsets, _Y, n)
    for a in range(order):
        for b in range(order):
            prefetch(nodes, starts[a] + rows[b])


@inline
def _add_stencil(
    nodes: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    n: int,
    stencil: Stencil,
    size: int,
    as_rows: bool,
) -> None:
    order = len(stencil)
    starts, rows = entries(offsets, _X, n), entries(offsets, _Y, n)
    wx, wy, wz = entries(weights, _X, n), entries(weights, _Y, n), entries(weights, _Z, n)
    k = offsets[cell(_Z, n)]
    if as_rows and k + (2 if order <= 2 else 4) <= size:
        for a in range(order):
            for b in range(order):
                if order <= 2:
                    add_scaled(nodes, starts[a] + rows[b], wx[a], wy[b], (wz[0], wz[1]))
                else:
                    add_scaled(nodes, starts[a] + rows[b], wx[a], wy[b], wz)
    else:  # also where the row wraps, or a whole vector would overrun it
        for c in range(order):
            along = wrapped(k + c, size) - k if c else 0
            for a in range(order):
                for b in range(order):
                    add_scaled(nodes, starts[a] + rows[b] + along, wx[a], wy[b], (wz[c],))
