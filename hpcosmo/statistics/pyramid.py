"""Summaries of a density grid at three smoothing scales. The shipped model relies on them.

The grid is painted by PCS with about one particle a cell. Level n is what PCS gives on cells 2ⁿ
times as wide, smoothed once more by (1, 2, 1)/4: a kernel with an rms width of 0.91 of those cells.
It is applied before any non-linear transform, which keeps the particles' lattice out of the voids.
"""

from collections.abc import Callable, Iterator
from types import ModuleType

import numpy as np

from hpcosmo.compute.devices import Array
from hpcosmo.statistics.grid_operations import GridOperations

SCHEME = "pcs"
LEVELS = 3
# Centres, in radians a cell of level 0. Each level has two bands fewer than the one before.
BANDS = np.pi * 2.0 ** (np.arange(-8, 0) / 2)

_FIELDS: dict[str, Callable[[ModuleType, Array], Array]] = {
    "log": lambda xp, rho: xp.log(rho + 0.1),
    "voids": lambda xp, rho: 1 / (rho + 0.3),
    "root": lambda xp, rho: xp.sqrt(rho),
}
_MOMENTS = (
    *("log_mean", "log_spread", "voids_mean", "voids_spread", "root_mean", "peaks_mean"),
    *("detail_spread", "detail_mean", "detail_skew", "detail_abs"),
    *(f"detail_{moment}_{power}" for power in (1, 2) for moment in ("mean", "square", "cube")),
)


def bands_of(level: int) -> np.ndarray:
    """The centres of a level's bands, in radians a cell of level 0."""
    return BANDS[: len(BANDS) - 2 * level]


def names_of(level: int) -> list[str]:
    """In the order of `summarise_levels`."""
    bands = range(len(bands_of(level)))
    names = [f"power_{field}_{band}" for field in _FIELDS for band in bands] + list(_MOMENTS)
    return [f"level_{level}_{name}" for name in names]


def smoothing_window(k: np.ndarray, level: int) -> np.ndarray:
    """Along one axis, with k in radians a cell of level 0."""
    return np.sinc(k * 2**level / (2 * np.pi)) ** 4 * np.cos(k * 2**level / 2) ** 2


def summarise_levels(painted: Array, first: int = 0) -> dict[str, float]:
    """From ρ/ρ̄ by PCS on the cells of level `first`. Bands that hold no mode are NaN."""
    grid = GridOperations(painted)
    density = grid.filtered(grid.fft(painted), lambda k: np.cos(k / 2) ** 2)
    found: dict[str, float] = {}
    for level in range(first, LEVELS):
        centres = bands_of(level) * 2**level
        variances = np.concatenate(
            [
                grid.band_variances(grid.fft(grid.mapped(field, density)), centres)
                for field in _FIELDS.values()
            ]
        )
        powers = np.log(np.where(variances > 0, variances, np.nan))
        # Every other node of this is the next level.
        smoother = grid.filtered(grid.fft(density), lambda k: (np.cos(k / 2) * np.cos(k)) ** 2)
        values = np.append(powers, _moments(grid, density, smoother))
        found.update(zip(names_of(level), values.tolist(), strict=True))
        density = smoother[::2, ::2, ::2] * 1
        grid = GridOperations(density)
    return found


def _moments(grid: GridOperations, density: Array, smoother: Array) -> np.ndarray:
    """In the order of _MOMENTS. Sizes are logarithms, and shapes are ratios to those sizes."""
    log, log_square, voids, voids_square, root, peaks, *details = grid.means(
        _local_quantities, density, smoother
    )
    mean, square, cube, size, *weighted = details
    spread = np.sqrt(square)
    environment = np.sqrt(np.tanh(log_square))  # about the rms of the weight
    sizes = [-log, log_square - log**2, voids, voids_square - voids**2, -root, -peaks, square]
    scales = np.outer(environment ** np.arange(1, 3), spread ** np.arange(1, 4)).ravel()
    with np.errstate(invalid="ignore", divide="ignore"):  # a uniform grid has none of them
        shapes = np.array([mean / spread, cube / spread**3, size / spread])
        return np.concatenate([np.log(sizes), shapes, weighted / scales])


def _local_quantities(xp: ModuleType, density: Array, smoother: Array) -> Iterator[Array]:
    """Each field is taken from its value at the mean density."""
    density, smoother = density.clip(0, None), smoother.clip(0, None)
    log = xp.log((density + 0.1) / 1.1)
    voids = 1.3 / (density + 0.3) - 1
    yield from (log, log * log, voids, voids * voids)
    yield from (xp.sqrt(density) - 1, xp.log((density + 3) / 4))
    # The detail is what the next smoothing removes, and the weight runs from −1 in voids to 1.
    detail = log - xp.log((smoother + 0.1) / 1.1)
    square = detail * detail
    cube = square * detail
    yield from (detail, square, cube, abs(detail))
    weight = (smoother - 1) / (smoother + 1)
    for factor in (weight, weight * weight):
        yield from (factor * detail, factor * square, factor * cube)
