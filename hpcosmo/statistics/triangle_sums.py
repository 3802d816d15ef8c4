"""Sums over the closed triangles of Fourier modes in triples of shells.

With f_a(x) the field of shell a's modes, Σ f(k1) f(k2) f(k3) over k1 + k2 + k3 = 0 is the mean
over x of f_a f_b f_c. That is exact on the smallest grid on which no triangle wraps round, whatever
mesh the modes came from. The fields are made and multiplied one x-plane at a time, so none is ever
held whole, and ranks and threads share the planes. Functions of k that are even along each axis
have fields that are too, and those need only an octant of the grid.
"""

from collections.abc import Callable

import numpy as np
import scipy.fft

from hpcosmo.compute.kernels import kernel, summing_kernel
from hpcosmo.compute.threads import in_ranges, thread_count
from hpcosmo.mesh.fourier import frequencies, plane_of_modes
from hpcosmo.parallel.teams import Team
from hpcosmo.statistics.triangle_bins import TriangleBins

_BLOCK = 1024  # nodes whose fields stay in the cache, and whose products are summed as they are


def product_sums(modes: np.ndarray, bins: TriangleBins, team: Team) -> np.ndarray:
    """Σ δ(k1) δ(k2) δ(k3) for each triple. `modes` is laid out as by rfftn, with an odd side."""
    size, n = _grid_size(bins), frequencies(len(modes))

    def add_plane(sums: np.ndarray, x: int) -> None:
        planes = np.zeros((bins.fields, size, size // 2 + 1), np.complex64)
        phases = np.exp(2j * np.pi * x / size * n).astype(np.complex64)
        _sum_along_x(planes, modes, phases, n, bins.field_of_square)
        fields = np.empty((bins.fields, size * size), np.float32)
        for own, plane in zip(fields, planes, strict=True):
            own[:] = plane_of_modes(plane).reshape(-1)
        _add_products(sums, fields, fields, bins.triples)

    return _over_planes(add_plane, size, (len(bins.triples),), team) / size**3


def side_sums(
    octants: list[np.ndarray], bins: TriangleBins, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Each triple's number of triangles, and Σ g(k_i) over them by (g, triple, side i).

    Each g is a float64 table over (|kx|, |ky|, |kz|), up to the bins' reach.
    """
    size, n = _grid_size(bins), np.arange(bins.reach + 1)
    half, tables = size // 2 + 1, [np.ones((len(n),) * 3), *octants]
    # How many of the whole grid's indices each of the octant's stands for.
    mirrored = np.where(np.arange(half) % (half - 1), 2.0, 1.0)
    # g goes on the third shell of each of these; sorted, so that pairs' products are reused.
    turned = bins.triples[:, [[1, 2, 0], [0, 2, 1], [0, 1, 2]]].reshape(-1, 3)
    turns, places = np.unique(turned, axis=0, return_inverse=True)
    places = places.reshape(-1, 3)

    def add_plane(sums: np.ndarray, x: int) -> None:
        planes = np.zeros((len(tables), bins.fields, len(n), len(n)))
        cosines = mirrored[n] * np.cos(2 * np.pi * x / size * n)
        for own, table in zip(planes, tables, strict=True):
            _sum_along_x(own, table, cosines, n, bins.field_of_square)
        for axis in (2, 3):
            planes = scipy.fft.dct(planes, type=1, n=half, axis=axis, overwrite_x=True)
        fields = planes.reshape(len(tables), bins.fields, -1)
        unit = fields[0].copy()
        fields *= mirrored[x] * np.outer(mirrored, mirrored).reshape(-1)
        _add_products(sums[0], unit, fields[0], bins.triples)
        for own, third in zip(sums[1:], fields[1:], strict=True):
            _add_products(own, unit, third, turns)

    shape = len(tables), max(len(turns), len(places))
    sums = _over_planes(add_plane, half, shape, team) / size**3
    return sums[0, : len(places)].round().astype(np.int64), sums[1:, places]


def scratch_bytes(bins: TriangleBins) -> int:
    """What each rank needs for the modes, the tables, and its threads' planes and sums."""
    per_thread = 16 * bins.fields * _grid_size(bins) ** 2 + 72 * len(bins.triples)
    return 112 * (bins.reach + 1) ** 3 + thread_count() * per_thread


def _grid_size(bins: TriangleBins) -> int:
    """Even, over the span, and quick to transform."""
    return 2 * scipy.fft.next_fast_len(bins.span // 2 + 1, real=True)


def _over_planes(
    add_plane: Callable[[np.ndarray, int], None], count: int, shape: tuple[int, ...], team: Team
) -> np.ndarray:
    """The total of what add_plane(sums, x) adds for each x, over the ranks and their threads."""
    xs, parts = team.share(count), {}

    def add_planes(start: int, stop: int) -> None:
        parts[start] = np.zeros(shape)
        for x in xs[start:stop]:
            add_plane(parts[start], x)

    in_ranges(add_planes, len(xs))
    return team.sum(np.sum([parts[start] for start in sorted(parts)], axis=0))


@kernel
def _sum_along_x(
    planes: np.ndarray,
    modes: np.ndarray,
    factors: np.ndarray,
    n: np.ndarray,
    field_of_square: np.ndarray,
) -> None:
    """Add each mode, times its kx's factor, to its own shell's plane (ky, kz).

    A shell has few modes at each (ky, kz), so this costs less than transforming every shell.
    """
    for y in range(len(n)):
        row = n[y] % planes.shape[1]
        for x in range(len(n)):
            across, factor = n[x] * n[x] + n[y] * n[y], factors[x]
            for z in range(modes.shape[2]):
                square = across + z * z
                if square >= len(field_of_square):
                    break
                field = field_of_square[np.uint64(square)]
                if field >= 0:
                    planes[field, np.uint64(row), z] += modes[x, y, z] * factor


@summing_kernel
def _add_products(
    sums: np.ndarray, fields: np.ndarray, thirds: np.ndarray, triples: np.ndarray
) -> None:
    """Add Σ fields[a] fields[b] thirds[c] over the nodes, for each triple (a, b, c)."""
    pair = np.empty(_BLOCK, fields.dtype)
    for start in range(0, fields.shape[1], _BLOCK):
        first, count = np.uint64(start), np.uint64(min(_BLOCK, fields.shape[1] - start))
        for row in range(len(triples)):
            a, b, c = triples[row, 0], triples[row, 1], triples[row, 2]
            if row == 0 or a != triples[row - 1, 0] or b != triples[row - 1, 1]:
                for node in range(count):
                    pair[node] = fields[a, first + node] * fields[b, first + node]
            total = fields.dtype.type(0)
            for node in range(count):
                total += pair[node] * thirds[c, first + node]
            sums[row] += total
