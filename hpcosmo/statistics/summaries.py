"""Named summaries of a density grid. Stored models rely on their definitions and order.

Each is a function of means over the grid of local quantities, so it means the same in any box
with the same voxels. The lowest band holds all the long modes, whose variance tells a model how
much of them a box lacks.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np
import scipy.fft

from hpcosmo.compute.devices import Array, on_gpu, to_host
from hpcosmo.compute.threads import for_each, thread_count
from hpcosmo.core.chunks import pieces
from hpcosmo.mesh.fourier import frequencies

# From voids to peaks, each weighs another range of densities. xp is numpy or torch.
_TRANSFORMS: dict[str, Callable[[ModuleType, Array], Array]] = {
    "voids": lambda xp, rho: 1 / (rho + 0.1),
    "underdense": lambda xp, rho: 1 / (rho + 0.5),
    "overdense": lambda xp, rho: xp.log(rho + 2),
    "root": lambda xp, rho: xp.sqrt(rho),
}
_BANDS = np.pi * 2.0 ** (np.arange(-7, 2) / 2)  # centres, in radians a voxel
_LEVELS = np.linspace(-2, 2.5, 8)  # of the log density
_LEVEL_WIDTH = 0.3
# Gaussian smoothing lengths in voxels, and the typical spread of the smoothed log density.
_SCALES = ((0.7, 0.75), (1.4, 0.55), (2.8, 0.35))
_TYPICAL_LOG = -0.45
# Thresholds of the smoothed log density, in its spreads from the typical value.
_ENVIRONMENTS = {"low": -1, "middle": 0.25, "high": 1.5}
_VOXELS_PER_SLAB = 1 << 16

_MOMENTS = ["abs", "square"] + [
    f"{environment}_{moment}"
    for environment in _ENVIRONMENTS
    for moment in ("volume", "mean", "abs", "square")
]
NAMES = (
    *(f"power_{field}_{band}" for field in ("log", *_TRANSFORMS) for band in range(len(_BANDS))),
    *(f"volume_above_{level}" for level in range(len(_LEVELS))),
    *(f"detail_{scale}_{moment}" for scale in range(len(_SCALES)) for moment in _MOMENTS),
)


def summarise(density: Array) -> np.ndarray:
    """In the order of NAMES, from ρ/ρ̄ on a periodic grid, on the device that holds it."""
    grid = _GridOperations(density)
    band_powers = [
        grid.band_power(grid.fft(grid.mapped(transform, density)))
        for transform in _TRANSFORMS.values()
    ]
    field = grid.mapped(_log_density, density)
    modes, volumes = grid.fft(field), grid.means(_above_levels, field)
    found = [grid.band_power(modes), *band_powers, volumes]
    for length, spread in _SCALES:
        smooth = grid.smoothed(modes, length)
        found.append(grid.means(partial(_detail_by_environment, spread), field, smooth))
        field = smooth
    return np.concatenate(found)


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


class _GridOperations:
    """On grids like the given one: by torch on a GPU, and by numpy on the host's threads.

    The host works in fixed slabs, which stay in the cache, so threads change no bit.
    """

    def __init__(self, like: Array) -> None:
        self._size = size = len(like)
        self._xp: ModuleType
        self._put: Callable[..., Array]
        if on_gpu(like):
            import torch

            self._xp, self._put = torch, partial(torch.tensor, device=like.device)
            self.fft, self._inverse_fft = torch.fft.rfftn, torch.fft.irfftn
            self._slabs = [slice(None)]
        else:
            self._xp, self._put = np, np.asarray
            self.fft = partial(scipy.fft.rfftn, workers=thread_count())
            self._inverse_fft = partial(scipy.fft.irfftn, workers=thread_count())
            self._slabs = pieces(size, max(1, _VOXELS_PER_SLAB // size**2))
        n = frequencies(size)
        n_z = n[: size // 2 + 1]
        self._squares = self._put(n**2)[:, None, None] + self._put(np.add.outer(n**2, n_z**2))
        # How many modes of the full grid each stored one stands for.
        self._mirrored = self._put(np.where((n_z == 0) | (2 * n_z == -size), 1.0, 2.0))
        self._k = 2 * np.pi / size * np.sqrt(np.arange(3 * (size // 2) ** 2 + 1))  # by square

    def mapped(self, transform: Callable[[ModuleType, Array], Array], density: Array) -> Array:
        result = self._xp.empty_like(density, dtype=self._xp.float32)

        def fill(number: int) -> None:
            xs = self._slabs[number]
            result[xs] = transform(self._xp, density[xs].clip(0, None))

        for_each(fill, len(self._slabs))
        return result

    def means(self, quantities: Callable[..., Iterator[Array]], *fields: Array) -> np.ndarray:
        """Over the grid, of each local quantity that is made from the fields."""
        sums: list[list[float]] = [[] for _ in self._slabs]

        def add(number: int) -> None:
            parts = (field[self._slabs[number]] for field in fields)
            sums[number] = [float(one.sum()) for one in quantities(self._xp, *parts)]

        for_each(add, len(self._slabs))
        return np.sum(sums, axis=0) / self._size**3

    def band_power(self, modes: Array) -> np.ndarray:
        """ln of a field's variance in each band. The bands are triangles in ln k that sum to 1."""
        power = (modes.real**2 + modes.imag**2) * self._mirrored
        by_square = to_host(self._xp.bincount(self._squares.ravel(), power.ravel()))[1:]
        log_k, centres = np.log(self._k[1:]), np.log(_BANDS)
        bands = [(np.interp(log_k, centres, row) * by_square).sum() for row in np.eye(len(_BANDS))]
        variances = np.array(bands) / self._size**6
        return np.log(variances.clip(1e-6 * variances.sum() + 1e-30))  # small grids lack some bands

    def smoothed(self, modes: Array, length: float) -> Array:
        """The field, after a Gaussian smoothing of `length` voxels."""
        gaussian = self._put(np.exp(-((self._k * length) ** 2) / 2).astype(np.float32))
        return self._inverse_fft(modes * gaussian[self._squares], (self._size,) * 3)
