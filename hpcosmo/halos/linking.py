"""Friends-of-friends groups in a periodic box, in time proportional to the particles.

Space is cut into cells so small that the particles in one are all friends. Only the cells then
need joining, and the first pair of friends between two of them settles it, so a dense core costs
its cells and not its pairs. Cells are sorted in slabs along x, each of which fits in the cache, and
in rows along z within a slab. Slabs and rows are two cells wide, which is over a linking length.
"""

from __future__ import annotations

from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import float32, float64, types, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.simd import WIDTH, clamped, filled, load, prefetch
from hpcosmo.compute.sorting import group_by_key
from hpcosmo.compute.threads import for_each, in_ranges, thread_count

_CELLS_PER_LENGTH = 1.7321  # just over √3, so that a cell's diagonal is under a linking length
# A cell's key counts rows, then layers along z, then the four cells of a layer.
_ROW, _LAYER = 1 << 32, 4
_AFTER_ALL = 1 << 62
_LOOK_AHEAD = 16  # particles between prefetching one and using it


class _Slab(NamedTuple):
    """The occupied cells of a slab, by rising key. Lengths are in linking lengths."""

    first: int  # the number of its first cell among those of all slabs
    points: np.ndarray  # (particle, 3), cell after cell
    starts: np.ndarray  # each cell's first row of `points`, and the end
    keys: np.ndarray  # followed by WIDTH of _AFTER_ALL
    bounds: np.ndarray  # the cells' least x, y and z and then their greatest, as six runs


def group_particles(positions: np.ndarray, box_size: float, linking_length: float) -> np.ndarray:
    """For each particle, a number below len(positions) that only its group has.

    Distances are compared in double precision. The numbers do not depend on the threads.
    """
    positions = np.ascontiguousarray(positions, np.result_type(positions, np.float32))
    box_size, linking_length = float(box_size), float(linking_length)
    cells, parents, at_face = _link_inside(positions, box_size, linking_length)

    # Friends across a face: link the particles near the faces again, with their periodic images.
    near = np.flatnonzero(at_face)
    originals, images = _with_images(positions[near].astype(float), box_size, linking_length)
    image_cells, image_parents, _ = _link_inside(images, box_size + linking_length, linking_length)
    _point_at_roots(image_parents)
    own_cells, image_groups = cells[near[originals]], image_parents[image_cells]
    one_member = np.empty(len(images), np.int64)
    one_member[image_groups] = own_cells
    _join_pairs(parents, own_cells, one_member[image_groups])

    _point_at_roots(parents)
    in_ranges(lambda start, stop: _look_up(cells[start:stop], parents), len(cells))
    return cells


def _with_images(points: np.ndarray, box: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """All copies of the points in a cube of side box + reach: which each is, and where."""
    inside = points % box
    shifted = [inside + shift for shift in product((0, box), repeat=3)]
    kept = [np.flatnonzero((copy < box + reach).all(axis=1)) for copy in shifted]
    images = [copy[rows] for copy, rows in zip(shifted, kept, strict=True)]
    return np.concatenate(kept), np.concatenate(images)


def _link_inside(
    positions: np.ndarray, box: float, reach: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Wrap the particles into the box and link them, but not across its faces.

    Gives each particle's cell, each cell's parent in a union-find forest, and whether each
    particle is within reach of a face.
    """
    count = len(positions)
    cells, at_face = np.empty(count, np.int64), np.empty(count, bool)
    in_ranges(lambda *rows: _find_slabs(*rows, cells, at_face, positions, box, reach), count)
    starts = np.empty(int(box / reach * _CELLS_PER_LENGTH / 2) + 3, np.int64)
    order, parents = np.empty(count, np.int64), np.arange(count)
    group_by_key(starts, order, cells)
    # Bounds are float32, so cells are compared with room for their rounding.
    limit = np.float32((1 + 1e-6 * (box / reach + 1)) ** 2)

    def sort_slab(number: int) -> _Slab:
        first, stop = starts[number : number + 2]
        points, keys = _place(positions, order[first:stop], box, reach)
        return _Slab(first, *_fill(cells, first, order[first:stop], points, keys, keys.argsort()))

    # Each thread joins the cells of its own slabs, and the seams between them come last.
    occupied = np.flatnonzero(np.diff(starts))
    cuts = np.searchsorted(starts[occupied], np.arange(1, thread_count()) * count / thread_count())
    shares = [share for share in np.split(occupied, cuts) if len(share)]
    ends: dict[int, tuple[_Slab, _Slab]] = {}

    def link_share(share: int) -> None:
        for number in shares[share]:
            slab = sort_slab(number)
            _join_slabs(parents, slab, slab, limit)
            lowest, previous = ends.get(share, (slab, None))
            if previous:
                _join_slabs(parents, slab, previous, limit)
            ends[share] = lowest, slab

    for_each(link_share, len(shares))
    for below, above in pairwise(range(len(shares))):
        _join_slabs(parents, ends[above][0], ends[below][1], limit)
    return cells, parents, at_face


@inline
def _inside(coordinate: float, box: float, reach: float) -> float:
    """Wrapped into the box, in linking lengths."""
    value = float64(coordinate)
    if not 0 <= value < box:
        value %= box
    return value / reach


@kernel
def _find_slabs(
    start: int,
    stop: int,
    slabs: np.ndarray,
    at_face: np.ndarray,
    positions: np.ndarray,
    box: float,
    reach: float,
) -> None:
    margin = 1.001 * reach
    for row in range(start, stop):
        n, near = uint64(row), False
        slabs[n] = int(_inside(positions[n, 0], box, reach) * _CELLS_PER_LENGTH) >> 1
        for axis in range(3):
            value = positions[n, axis]
            if not margin < value < box - margin:
                near |= not margin < float64(value) % box < box - margin
        at_face[n] = near


@kernel
def _place(
    positions: np.ndarray, particles: np.ndarray, box: float, reach: float
) -> tuple[np.ndarray, np.ndarray]:
    """The points of one slab's particles, and the keys of their cells."""
    count = len(particles)
    points, keys = np.empty((count, 3)), np.empty(count, np.int64)
    for n in range(count):
        prefetch(positions, 3 * particles[uint64(min(n + _LOOK_AHEAD, count - 1))])
        particle = uint64(particles[n])
        for axis in range(3):
            points[n, axis] = _inside(positions[particle, axis], box, reach)
        i = int(points[n, 0] * _CELLS_PER_LENGTH)
        j = int(points[n, 1] * _CELLS_PER_LENGTH)
        k = int(points[n, 2] * _CELLS_PER_LENGTH)
        keys[n] = (j >> 1) * _ROW + k * _LAYER + 2 * (i & 1) + (j & 1)
    return points, keys


@kernel
def _fill(
    cells: np.ndarray,
    first: int,
    particles: np.ndarray,
    points: np.ndarray,
    keys: np.ndarray,
    by_key: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The arrays of a `_Slab`. It also enters its particles in `cells`."""
    count, run = len(particles), len(particles) + WIDTH
    ordered, starts = np.empty((count, 3)), np.empty(count + 1, np.int64)
    cell_keys, bounds = np.empty(run, np.int64), np.empty(6 * run, np.float32)
    cell, previous, starts[0] = -1, -1, 0
    for n in range(count):
        prefetch(cells, particles[uint64(by_key[uint64(min(n + _LOOK_AHEAD, count - 1))])])
        row = uint64(by_key[n])
        is_new = keys[row] != previous
        cell, previous = cell + is_new, keys[row]
        cells[uint64(particles[row])] = first + cell
        cell_keys[uint64(cell)], starts[uint64(cell + 1)] = previous, n + 1
        for axis in range(3):
            ordered[n, axis] = points[row, axis]
    for axis in range(3):
        low, high = bounds[axis * run :], bounds[(axis + 3) * run :]
        for n in range(run):
            low[n], high[n] = np.inf, -np.inf
    cell = 0
    for n in range(count):
        for axis in range(3):
            least, most = uint64(axis * run + cell), uint64((axis + 3) * run + cell)
            bounds[least] = min(bounds[least], float32(ordered[n, axis]))
            bounds[most] = max(bounds[most], float32(ordered[n, axis]))
        cell += starts[uint64(cell + 1)] == n + 1
    for n in range(cell, cell + WIDTH):
        cell_keys[n] = _AFTER_ALL
    return ordered, starts[: cell + 1], cell_keys, bounds


@intrinsic
def _lanes_within(_: Any, lanes: Any, limit: Any) -> Any:
    """An integer with a bit set for each lane that is at most the limit's."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(lanes.count))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(lanes, limit), generate


@kernel
def _join_slabs(parents: np.ndarray, slab: _Slab, other: _Slab, limit: float) -> None:
    """Join each cell to its friends in `other`: the slab below, or the same slab's earlier cells.

    It sweeps along each neighbouring row, and tests a vector of cells at a time by their bounds.
    """
    same, keys, others = slab.first == other.first, other.keys, len(other.starts) - 1
    for row in range(-1, 1 if same else 2):
        start = 0
        for cell in range(len(slab.starts) - 1):
            layer = slab.keys[cell] // _LAYER * _LAYER + row * _ROW
            while keys[uint64(start + WIDTH // 2 - 1)] < layer - 2 * _LAYER:
                start += WIDTH // 2
            block, stop = start, cell if same else others
            while True:
                squares = _gaps_squared(slab.bounds, cell, other.bounds, block)
                near = _lanes_within(squares, filled(limit, WIDTH))
                near &= (1 << min(stop - block, WIDTH)) - 1
                if near:
                    _join_friends(parents, slab, cell, other, block, near)
                block += WIDTH
                if block >= stop or keys[uint64(block)] >= layer + 3 * _LAYER:
                    break


@inline
def _gaps_squared(bounds: np.ndarray, cell: int, other_bounds: np.ndarray, block: int) -> Any:
    """The squared distances from a cell's bounding box to those of WIDTH others."""
    run, other_run = len(bounds) // 6, len(other_bounds) // 6
    total = zero = filled(float32(0), WIDTH)
    for axis in range(3):
        low = filled(bounds[uint64(axis * run + cell)], WIDTH)
        high = filled(bounds[uint64((axis + 3) * run + cell)], WIDTH)
        other_low = load(other_bounds, axis * other_run + block, WIDTH)
        other_high = load(other_bounds, (axis + 3) * other_run + block, WIDTH)
        gap = clamped(zero, other_low - high, other_high - low)
        total = total + gap * gap
    return total


@inline
def _join_friends(
    parents: np.ndarray, slab: _Slab, cell: int, other: _Slab, block: int, near: int
) -> None:
    """Join a cell to those that hold a friend, of the cells from `block` on that `near` marks."""
    root = _root(parents, slab.first + cell)
    while near:
        candidate = block + trailing_zeros(near)
        near &= near - 1
        theirs = _root(parents, other.first + candidate)
        if theirs != root and _any_friends(slab, cell, other, candidate):
            root = _join_roots(parents, root, theirs)


@inline
def _any_friends(slab: _Slab, cell: int, other: _Slab, candidate: int) -> bool:
    ours, theirs, run = slab.points, other.points, len(other.bounds) // 6
    start, stop = other.starts[uint64(candidate)], other.starts[uint64(candidate + 1)]
    for one in range(slab.starts[uint64(cell)], slab.starts[uint64(cell + 1)]):
        x, y, z = ours[uint64(one), 0], ours[uint64(one), 1], ours[uint64(one), 2]
        if stop - start > 4:  # worth asking first whether their bounding box is in reach
            gap = 0.0
            for axis, value in enumerate((x, y, z)):
                low = other.bounds[uint64(axis * run + candidate)]
                high = other.bounds[uint64((axis + 3) * run + candidate)]
                gap += max(0.0, max(low - value, value - high) - 1e-7 * high) ** 2
            if gap > 1:
                continue
        for row in range(start, stop):
            n = uint64(row)
            if (theirs[n, 0] - x) ** 2 + (theirs[n, 1] - y) ** 2 + (theirs[n, 2] - z) ** 2 <= 1:
                return True
    return False


@inline
def _root(parents: np.ndarray, cell: int) -> int:
    """The lowest cell of its group so far. The path to it is shortened on the way."""
    root = parents[uint64(parents[uint64(cell)])]
    while parents[uint64(root)] != root:
        parents[uint64(root)] = parents[uint64(parents[uint64(root)])]
        root = parents[uint64(root)]
    parents[uint64(cell)] = root
    return root


@inline
def _join_roots(parents: np.ndarray, one: int, other: int) -> int:
    parents[uint64(max(one, other))] = min(one, other)
    return min(one, other)


@kernel
def _join_pairs(parents: np.ndarray, ones: np.ndarray, others: np.ndarray) -> None:
    for n in range(len(ones)):
        _join_roots(parents, _root(parents, ones[n]), _root(parents, others[n]))


@kernel
def _point_at_roots(parents: np.ndarray) -> None:
    """One pass does it, as a parent comes before its children."""
    for cell in range(len(parents)):
        parents[cell] = parents[uint64(parents[cell])]


@kernel
def _look_up(entries: np.ndarray, table: np.ndarray) -> None:
    """entries = table[entries], in place."""
    for n in range(len(entries)):
        entries[n] = table[uint64(entries[n])]
