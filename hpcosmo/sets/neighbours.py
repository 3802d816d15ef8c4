"""Distances to the k-th nearest point of a set."""

import numpy as np
from scipy.spatial import KDTree

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.simd import EIGHTH, clamped, filled, load, store

_SCAN_UP_TO = 20_000  # points times k; beyond, a tree is faster in few dimensions
_TREE_DIMENSIONS = 8
_BLOCK = 2 * EIGHTH


def squared_distances(points: np.ndarray, queries: np.ndarray, k: int) -> np.ndarray:
    """From each query to its k-th nearest point. Both are float64, by (point, dimension)."""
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
    """A vector of queries meets every point, and keeps its k least distances sorted.

    That has no branches, so it beats a tree on small sets. It works in float32, about the set's
    centre and in units of its extent.
    """
    dimensions, unit = points.shape[1], extent if extent > 0 else 1.0
    sources = ((points - centre) / unit).astype(np.float32)
    block, best = np.zeros(dimensions * _BLOCK, np.float32), np.empty(k * _BLOCK, np.float32)
    zero = filled(0, _BLOCK)
    for first in range(0, len(queries), _BLOCK):
        count = min(_BLOCK, len(queries) - first)
        for n in range(count):
            for axis in range(dimensions):
                block[axis * _BLOCK + n] = (queries[first + n, axis] - centre[axis]) / unit
        best[:] = np.inf
        for source in range(len(sources)):
            squared = zero
            for axis in range(dimensions):
                apart = load(block, axis * _BLOCK, _BLOCK) - filled(sources[source, axis], _BLOCK)
                squared = squared + apart * apart
            below = zero
            for at in range(0, k * _BLOCK, _BLOCK):
                held = load(best, at, _BLOCK)
                store(best, at, clamped(squared, below, held))
                below = held
        for n in range(count):
            found[first + n] = best[(k - 1) * _BLOCK + n] * unit**2
