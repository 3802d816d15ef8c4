"""Distances to the k-th nearest point of a set."""

import numpy as np
from numba import float32, uint64
from scipy.spatial import KDTree

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.simd import EIGHTH, clamped, filled, load, store

_SCAN_UP_TO = 20_000  # points times k; beyond, a tree is faster in few dimensions
_TREE_DIMENSIONS = 8
_BLOCK = 2 * EIGHTH


def spatial_order(points: np.ndarray) -> np.ndarray:
    """An order in which successive points lie close together: that of a tree's leaves."""
    return KDTree(points, balanced_tree=False).indices


def squared_distances(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """From each query to its k-th nearest point. Both are float64, by (point, dimension).

    Many queries are quickest in their `spatial_order`.
    """
    if len(points) * k > _SCAN_UP_TO and points.shape[1] <= _TREE_DIMENSIONS:
        return KDTree(points).query(queries, [k])[0][:, 0] ** 2
    found = np.empty(len(queries))
    _scan(found, points, queries, k, np.median(points, axis=0), float(np.ptp(points, axis=0).max()))
    return found


@kernel
def _scan(
    found: np.ndarray,
    points: np.ndarray,
    queries: np.ndarray,
    k: int,
    centre: np.ndarray,
    extent: float,
) -> None:
    """A vector of queries meets every point in reach, and keeps its k least distances sorted.

    That has no branches, so it beats a tree on small sets. It works in float32, about the set's
    centre and in units of its extent.

    If the vector's queries lie within r of the query before them, whose k-th neighbour is at ρ,
    their own k nearest lie within ρ + 2r of that query.
    """
    dimensions, unit = points.shape[1], extent if extent > 0 else 1.0
    sources = np.empty((dimensions, len(points)), np.float32)
    for source in range(len(points)):
        for axis in range(dimensions):
            sources[axis, source] = (points[source, axis] - centre[axis]) / unit
    previous, previous_distance = np.zeros(dimensions, np.float32), np.inf
    squares, in_reach = (
        np.empty(max(len(points), _BLOCK), np.float32),
        np.empty(len(points), np.int64),
    )
    block, best = np.zeros((dimensions, _BLOCK), np.float32), np.empty(k * _BLOCK, np.float32)
    zero = filled(0, _BLOCK)
    for first in range(0, len(queries), _BLOCK):
        count = min(_BLOCK, len(queries) - first)
        for axis in range(dimensions):
            for n in range(count):
                block[axis, n] = (queries[uint64(first + n), axis] - centre[axis]) / unit
        _squares_from(squares, previous, block)
        widest = float32(0)
        for n in range(count):
            widest = max(widest, squares[n])
        reach = 1.001 * (previous_distance + 2 * np.sqrt(widest)) + 1e-15  # with room for rounding
        _squares_from(squares, previous, sources)
        kept, limit = 0, float32(reach**2)
        for source in range(len(points)):
            in_reach[uint64(kept)] = source
            kept += not squares[source] > limit
        best[:] = np.inf
        for entry in range(kept):
            squared, source = zero, uint64(in_reach[entry])
            for axis in range(dimensions):
                apart = load(block, axis * _BLOCK, _BLOCK) - filled(sources[axis, source], _BLOCK)
                squared = squared + apart * apart
            below = zero
            for at in range(0, k * _BLOCK, _BLOCK):
                held = load(best, at, _BLOCK)
                store(best, at, clamped(squared, below, held))
                below = held
        for n in range(count):
            found[uint64(first + n)] = best[uint64((k - 1) * _BLOCK + n)] * unit**2
        for axis in range(dimensions):
            previous[axis] = block[axis, count - 1]
        previous_distance = np.sqrt(best[(k - 1) * _BLOCK + count - 1])


@inline
def _squares_from(squares: np.ndarray, point: np.ndarray, others: np.ndarray) -> None:
    """Enter the squared distances to `others`, which are by (dimension, point)."""
    for n in range(others.shape[1]):
        squares[n] = 0
    for axis in range(len(point)):
        coordinate = point[axis]
        for n in range(others.shape[1]):
            apart = others[axis, n] - coordinate
            squares[n] += apart * apart
