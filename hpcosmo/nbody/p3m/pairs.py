"""The short-range part of version 1 of P³M: softened Newtonian pairs, less what the mesh gives.

A vector of neighbouring particles stays in registers while each source within reach of any of
them is broadcast to it. Every particle sums its own force, so threads share nothing. The square
root and the division bound the speed.
"""

import numpy as np
from numba import float32, uint64

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.simd import WIDTH, add_product, clamped, filled, load, root, store
from hpcosmo.compute.threads import for_each, in_ranges, thread_count
from hpcosmo.nbody.p3m.cells import CellList, neighbours
from hpcosmo.nbody.settings import BALL_PER_PLUMMER


class PairForce:
    """Lengths are in Mpc/h. `softening` is Plummer-equivalent; masses have a mean of 1."""

    def __init__(self, count: int, box_size: float, reach: float, softening: float) -> None:
        self._cells = CellList(count, box_size, reach)
        self._field = np.empty((3, count), np.float32)
        self._core = (BALL_PER_PLUMMER * softening / reach) ** 2
        self._scale = box_size**3 / count / (4 * np.pi * reach**2)

    def solve(self, positions: np.ndarray, masses: np.ndarray | None) -> None:
        cells, threads = self._cells, thread_count()
        cells.fill(positions, masses)
        layout = cells.sorted, cells.starts, cells.columns, cells.side
        # Columns are dealt in turn, which shares each halo among the threads.
        for_each(lambda n: _sum_pairs(n, threads, self._field, *layout, self._core), threads)

    def kick(self, momenta: np.ndarray, factor: float) -> None:
        """momenta += factor × the short-range part of −∇∇⁻²δ."""
        arrays = momenta, self._field, self._cells.order
        in_ranges(lambda *rows: _kick(*rows, *arrays, factor * self._scale), len(momenta))


@inline
def _pull(squared: float, core: float) -> float:
    """Force over distance, in units of the reach, where it falls to exactly 0."""
    one = filled(1, WIDTH)
    t = clamped(squared, core, one)
    slope = add_product(filled(-42 / 8, WIDTH), t, filled(15 / 8, WIDTH))
    return one / (t * root(t)) - add_product(filled(35 / 8, WIDTH), t, slope)


@kernel
def _sum_pairs(
    first_column: int,
    stride: int,
    field: np.ndarray,
    particles: np.ndarray,
    starts: np.ndarray,
    columns: int,
    side: float,
    squared_core: float,
) -> None:
    xs, ys, zs, masses = particles[0], particles[1], particles[2], particles[3]
    layers, core = (len(starts) - 1) // columns**2, filled(squared_core, WIDTH)
    sums = np.empty(3 * WIDTH, np.float32)
    for column in range(first_column, columns**2, stride):
        end = starts[(column + 1) * layers]
        for first in range(starts[column * layers], end, WIDTH):
            count, low, high = min(WIDTH, end - first), zs[first], zs[first]
            for n in range(first, first + count):
                low, high = min(low, zs[uint64(n)]), max(high, zs[uint64(n)])
            fx = fy = fz = filled(0, WIDTH)
            for which in range(27):
                start, stop, shift = neighbours(starts, columns, side, column, low, high, which)
                x = load(xs, first, WIDTH) - filled(shift[0], WIDTH)
                y = load(ys, first, WIDTH) - filled(shift[1], WIDTH)
                z = load(zs, first, WIDTH) - filled(shift[2], WIDTH)
                for source in range(uint64(start), uint64(stop)):
                    dx, dy = filled(xs[source], WIDTH) - x, filled(ys[source], WIDTH) - y
                    dz = filled(zs[source], WIDTH) - z
                    pull = _pull(dx * dx + dy * dy + dz * dz, core) * filled(masses[source], WIDTH)
                    fx, fy, fz = fx + pull * dx, fy + pull * dy, fz + pull * dz
            store(sums, 0, fx)
            store(sums, WIDTH, fy)
            store(sums, 2 * WIDTH, fz)
            for axis in range(3):
                for n in range(count):
                    field[axis, uint64(first + n)] = sums[uint64(axis * WIDTH + n)]


@kernel
def _kick(
    start: int, stop: int, momenta: np.ndarray, field: np.ndarray, order: np.ndarray, factor: float
) -> None:
    for entry in range(uint64(start), uint64(stop)):
        for axis in range(3):
            momenta[uint64(order[entry]), axis] += float32(factor) * field[axis, entry]
