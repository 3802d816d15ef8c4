"""Projecting point sets in the unit box on the orthonormal cosine basis.

The basis is separable. For a block of points, each axis's cosines come from Chebyshev's
recurrence. The product over all axes but the last stays in registers while it is multiplied
with each of the last axis's cosines. Loading those bounds the speed.
"""

from functools import lru_cache

import numpy as np
from numba import float32, uint64

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.simd import EIGHTH, WIDTH, add_product, load, store
from hpcosmo.compute.threads import for_each, thread_count
from hpcosmo.core.errors import UserError

MOST_FUNCTIONS = 200_000
_BLOCK = 8 * EIGHTH


@lru_cache(maxsize=4)
def basis_indices(dimensions: int, radius: float) -> np.ndarray:
    """The frequencies α, by (function, axis), with ‖α‖ ≤ radius, in lexical order."""
    indices = np.zeros((1, 0), np.int64)
    for _ in range(dimensions):
        counts = np.sqrt(radius**2 - (indices**2).sum(axis=1)).astype(np.int64) + 1
        if counts.sum() > MOST_FUNCTIONS:
            raise UserError(
                f"a radius of {radius:g} in {dimensions} dimensions gives over "
                f"{MOST_FUNCTIONS:,} basis functions; lower it"
            )
        last = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        indices = np.column_stack([np.repeat(indices, counts, axis=0), last])
    indices.flags.writeable = False
    return indices


def basis_norms(indices: np.ndarray) -> np.ndarray:
    """The factors that make the products of cosines orthonormal."""
    return np.sqrt(2.0) ** (indices > 0).sum(axis=1)


def add_basis_sums(
    sums: np.ndarray,
    points: np.ndarray,
    starts: np.ndarray,
    radius: float,
    weights: np.ndarray | None = None,
) -> None:
    """Add Σ weight × φ_α(point) over each set to `sums`, which is (set, function).

    `points` is (axis, point), and set s holds the points from starts[s] to starts[s + 1].
    """
    indices, threads = basis_indices(len(points), radius), thread_count()
    rows = np.append(np.flatnonzero(indices[:, -1] == 0), len(indices))
    cosines = np.multiply(points, np.pi, dtype=np.float32, order="C")
    np.cos(cosines, out=cosines)
    masses = np.ascontiguousarray([] if weights is None else weights, np.float32)
    basis = indices, rows, basis_norms(indices)
    for_each(lambda n: _add(n, threads, sums, cosines, masses, starts, *basis), threads)


def to_coefficients(sums: np.ndarray) -> np.ndarray:
    """Divide by each set's weight. An empty set counts as uniform."""
    totals = sums[:, :1]
    coefficients = (sums / np.where(totals > 0, totals, 1)).astype(np.float32)
    coefficients[:, 0] = 1
    return coefficients


@kernel
def _add(
    first_set: int,
    stride: int,
    sums: np.ndarray,
    cosines: np.ndarray,
    masses: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    norms: np.ndarray,
) -> None:
    (functions, dimensions), frequencies = indices.shape, indices.max() + 1
    table = np.zeros((dimensions, max(frequencies, 2), _BLOCK), np.float32)
    flat, last_axis = table.reshape(-1), (dimensions - 1) * table[0].size
    weights, totals = np.empty(_BLOCK, np.float32), np.empty(functions * WIDTH, np.float32)
    for number in range(first_set, len(sums), stride):
        # Partial sums are emptied now and then, before float32 loses their digits.
        for start in range(starts[number], starts[number + 1], 256 * _BLOCK):
            stop = min(start + 256 * _BLOCK, starts[number + 1])
            totals[:] = 0
            for first in range(start, stop, _BLOCK):
                count = min(_BLOCK, stop - first)
                _tabulate(table, cosines, first, count)
                for n in range(_BLOCK):
                    weights[n] = n < count
                for n in range(count if len(masses) else 0):
                    weights[n] = masses[first + n]
                for row in range(len(rows) - 1):
                    leading = load(weights, 0, _BLOCK)
                    for axis in range(dimensions - 1):
                        place = axis * table.shape[1] + indices[rows[row], axis]
                        leading = leading * load(flat, place * _BLOCK, _BLOCK)
                    for k in range(rows[row + 1] - rows[row]):
                        at, last = (rows[row] + k) * WIDTH, last_axis + k * _BLOCK
                        total = load(totals, at, WIDTH)
                        store(totals, at, add_product(total, leading, load(flat, last, _BLOCK)))
            for function in range(functions):
                lanes = float32(0)
                for lane in range(WIDTH):
                    lanes += totals[uint64(function * WIDTH + lane)]
                sums[number, function] += norms[function] * lanes


@kernel
def _tabulate(table: np.ndarray, cosines: np.ndarray, first: int, count: int) -> None:
    """table[axis, k, n] = cos(π k x) of a block's point n."""
    for axis in range(len(table)):
        for n in range(count):
            table[axis, 0, n], table[axis, 1, n] = 1, cosines[axis, uint64(first + n)]
        flat = table[axis].reshape(-1)
        twice = load(flat, _BLOCK, _BLOCK) + load(flat, _BLOCK, _BLOCK)
        for at in range(2 * _BLOCK, len(flat), _BLOCK):
            previous, before = load(flat, at - _BLOCK, _BLOCK), load(flat, at - 2 * _BLOCK, _BLOCK)
            store(flat, at, twice * previous - before)
