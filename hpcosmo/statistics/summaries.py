"""Named summaries of a density grid. Stored models rely on their definitions and order.

Each is a function of means over the grid of local quantities, so it means the same in any box
with the same voxels. The lowest band holds all the long modes, whose variance tells a model how
much of them a box lacks.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np

from hpcosmo.compute.devices import Array
from hpcosmo.statistics.grid_operations import GridOperations

# From voids to peaks, each weighs another range of densities. xp is numpy or torch.
_TRANSFORMS: dict[str, Callable[[ModuleType, Array], Array]] = {
    "voids": lambda xp, rho: 1 / (rho + 0.1),
    "underdense": lambda xp, rho: 1 / (rho + 0.5),
    "overdense": lambda xp, rho: xp.log(rho + 2),
    "root": lambda xp, rho: xp.sqrt(rho),
}
BANDS = np.pi * 2.0 ** (np.arange(-7, 2) / 2)  # centres, in radians a voxel
_LEVELS = np.linspace(-2, 2.5, 8)  # of the log density
_LEVEL_WIDTH = 0.3
# Gaussian smoothing lengths in voxels, and the typical spread of the smoothed log density.
_SCALES = ((0.7, 0.75), (1.4, 0.55), (2.8, 0.35))
_TYPICAL_LOG = -0.45
# Thresholds of the smoothed log density, in its spreads from the typical value.
_ENVIRONMENTS = {"low": -1, "middle": 0.25, "high": 1.5}

_MOMENTS = ["abs", "square"] + [
    f"{environment}_{moment}"
    for environment in _ENVIRONMENTS
    for moment in ("volume", "mean", "abs", "square")
]
NAMES = (
    *(f"power_{field}_{band}" for field in ("log", *_TRANSFORMS) for band in range(len(BANDS))),
    *(f"volume_above_{level}" for level in range(len(_LEVELS))),
    *(f"detail_{scale}_{moment}" for scale in range(len(_SCALES)) for moment in _MOMENTS),
)
SECONDS_PER_VOXEL = 60e-9  # roughly, on one core


def summarise(density: Array) -> np.ndarray:
    """In the order of NAMES, from ρ/ρ̄ on a periodic grid, on the device that holds it."""
    grid = GridOperations(density)
    band_powers = [
        _band_power(grid, grid.fft(grid.mapped(transform, density)))
        for transform in _TRANSFORMS.values()
    ]
    field = grid.mapped(_log_density, density)
    modes, volumes = grid.fft(field), grid.means(_above_levels, field)
    found = [_band_power(grid, modes), *band_powers, volumes]
    for length, spread in _SCALES:
        smooth = grid.smoothed(modes, length)
        found.append(grid.means(partial(_detail_by_environment, spread), field, smooth))
        field = smooth
    return np.concatenate(found)


def _band_power(grid: GridOperations, modes: Array) -> np.ndarray:
    """ln of a field's variance in each band."""
    variances = grid.band_variances(modes, BANDS)
    return np.log(variances.clip(1e-6 * variances.sum() + 1e-30))  # small grids lack some bands


def _log_density(xp: ModuleType, rho: Array) -> Array:
    return xp.log(rho + 0.1)


def _above(xp: ModuleType, field: Array, level: float, width: float) -> Array:
    """A soft step: the logistic function of (field − level) / width."""
    return 0.5 + 0.5 * xp.tanh((field - float(level)) * (0.5 / width))


def _above_levels(xp: ModuleType, field: Array) -> Iterator[Array]:
    return (_above(xp, field, level, _LEVEL_WIDTH) for level in _LEVELS)


def _detail_by_environment(
    spread: float, xp: ModuleType, field: Array, smooth: Array
) -> Iterator[Array]:
    """|d| and d|d| of the detail d that a smoothing removed: everywhere, then by environment."""
    detail = field - smooth
    size = abs(detail)
    signed_square = detail * size
    yield from (size, signed_square)
    for threshold in _ENVIRONMENTS.values():
        inside = _above(xp, smooth, _TYPICAL_LOG + threshold * spread, spread / 2)
        yield from (inside, inside * detail, inside * size, inside * signed_square)
