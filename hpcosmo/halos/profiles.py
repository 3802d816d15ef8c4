"""What each halo's members say of it: its centre, its motion and its mass profile."""

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import inline, kernel, summing_kernel
from hpcosmo.compute.threads import for_each, thread_count

_CORE_PARTICLES = 10  # fewer give neither a centre nor a circular velocity
_BATCH = 1 << 14  # members; halos are measured in batches that stay in the cache


def measure_halos(
    starts: np.ndarray,
    members: np.ndarray,
    positions: np.ndarray,
    velocities: np.ndarray,
    masses: np.ndarray,
    box_size: float,
) -> np.ndarray:
    """A row for each halo h, whose particles are members[starts[h] : starts[h + 1]].

    It holds the centre (3), velocity (3), dispersion, largest M(<r) / r, and half-mass radius.
    """
    table, threads = np.empty((len(starts) - 1, 9)), thread_count()
    edges = np.unique(np.searchsorted(starts, [*range(0, len(members), _BATCH), len(members)]))

    def measure(batch: int) -> None:
        first, stop = edges[batch : batch + 2]
        rows, own_starts = table[first:stop], starts[first : stop + 1] - starts[first]
        own = members[starts[first] : starts[stop]]
        x, v, m = (array.take(own, 0).astype(float) for array in (positions, velocities, masses))
        radii = _find_centres(rows, own_starts, x, m, float(box_size))
        _find_motions(rows, own_starts, v, m)
        halos = np.repeat(np.arange(len(rows)), np.diff(own_starts))
        # Halo after halo, even if one has a core without mass, and so NaN for radii.
        outwards = np.argsort(halos * 2.0 * box_size + np.fmin(radii, box_size))
        _find_profiles(rows, own_starts, radii[outwards], m[outwards])

    # Threads take batches in turn, as the first hold the large halos and the last the small.
    for_each(lambda first: list(map(measure, range(first, len(edges) - 1, threads))), threads)
    return table


@summing_kernel
def _find_centres(
    table: np.ndarray, starts: np.ndarray, positions: np.ndarray, masses: np.ndarray, box: float
) -> np.ndarray:
    """Enter the centres, and give each member's distance from its own.

    A sphere shrinks about its own centre of mass, and keeps the nearest 3/4 each time.
    """
    radii, core = np.empty(len(masses)), np.empty((5, len(masses)))
    x, y, z, mass, squares = core[0], core[1], core[2], core[3], core[4]
    for halo in range(len(table)):
        first, count = starts[halo], starts[halo + 1] - starts[halo]
        for n in range(count):  # measured from the first member, so the box's faces cut nothing
            for axis in range(3):
                step = positions[uint64(first + n), axis] - positions[first, axis]
                core[axis, n] = _nearest_image(step, box)
            mass[n] = masses[uint64(first + n)]
        while True:
            total = mean_x = mean_y = mean_z = 0.0
            for n in range(count):
                total += mass[n]
                mean_x += mass[n] * x[n]
                mean_y += mass[n] * y[n]
                mean_z += mass[n] * z[n]
            mean_x, mean_y, mean_z = mean_x / total, mean_y / total, mean_z / total
            if 3 * count // 4 < _CORE_PARTICLES:
                break
            for n in range(count):
                squares[n] = (x[n] - mean_x) ** 2 + (y[n] - mean_y) ** 2 + (z[n] - mean_z) ** 2
            edge, nearer = _threshold(squares, count, 3 * count // 4)
            kept, spare = 0, 3 * count // 4 - nearer  # spare places go to those at the very edge
            for n in range(count):
                for column in range(4):
                    core[column, uint64(kept)] = core[column, n]
                at_edge = (squares[n] == edge) & (spare > 0)
                kept, spare = kept + ((squares[n] < edge) | at_edge), spare - at_edge
            count = kept
        for axis, mean in enumerate((mean_x, mean_y, mean_z)):
            table[halo, axis] = positions[first, axis] + mean
        for member in range(first, starts[halo + 1]):
            square = 0.0
            for axis in range(3):
                step = positions[uint64(member), axis] - table[halo, axis]
                square += _nearest_image(step, box) ** 2
            radii[uint64(member)] = np.sqrt(square)
    return radii


@inline
def _nearest_image(step: float, box: float) -> float:
    return step - box * np.rint(step * (1 / box))


@inline
def _threshold(values: np.ndarray, count: int, wanted: int) -> tuple[float, int]:
    """A bound with `wanted` of values[:count] below it, and how many are: fewer after a tie.

    It bisects, since counting is a vector loop and so far quicker than partitioning.
    """
    low, below_low, high = 0.0, 0, 1e-300
    for n in range(count):
        high += values[n]
    high *= 5 / count  # at most a fifth of the values can exceed five times their mean
    while True:
        middle, below = (low + high) / 2, 0
        if not low < middle < high:
            return low, below_low
        for n in range(count):
            below += values[n] < middle
        if below == wanted:
            return middle, below
        if below < wanted:
            low, below_low = middle, below
        else:
            high = middle


@kernel
def _find_motions(
    table: np.ndarray, starts: np.ndarray, velocities: np.ndarray, masses: np.ndarray
) -> None:
    """Enter the mean velocities and the one-dimensional dispersions."""
    for halo in range(len(table)):
        own = range(uint64(starts[halo]), uint64(starts[halo + 1]))
        total = vx = vy = vz = squares = 0.0
        for n in own:
            total += masses[n]
            vx += masses[n] * velocities[n, 0]
            vy += masses[n] * velocities[n, 1]
            vz += masses[n] * velocities[n, 2]
        bulk = vx / total, vy / total, vz / total
        for n in own:
            for axis in range(3):
                squares += masses[n] * (velocities[n, axis] - bulk[axis]) ** 2
        for axis in range(3):
            table[halo, 3 + axis] = bulk[axis]
        table[halo, 6] = np.sqrt(squares / total / 3)


@kernel
def _find_profiles(
    table: np.ndarray, starts: np.ndarray, radii: np.ndarray, masses: np.ndarray
) -> None:
    """Enter the largest M(<r) / r and the half-mass radii, from members in order of radius."""
    for halo in range(len(table)):
        first, stop = starts[halo], starts[halo + 1]
        half, core = masses[first:stop].sum() / 2, min(first + _CORE_PARTICLES, stop) - 1
        inside, steepest, halfway = 0.0, 0.0, first
        for n in range(first, stop):
            inside += masses[uint64(n)]
            halfway += inside < half
            if n >= core:
                steepest = max(steepest, inside / radii[uint64(n)])
        table[halo, 7], table[halo, 8] = steepest, radii[halfway]
