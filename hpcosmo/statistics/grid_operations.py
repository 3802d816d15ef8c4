"""The steps from which summaries of a periodic grid are built."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import numpy as np
import scipy.fft

from hpcosmo.compute.devices import Array, on_gpu, to_host
from hpcosmo.compute.threads import for_each, thread_count
from hpcosmo.core.chunks import pieces
from hpcosmo.mesh.fourier import frequencies

_VOXELS_PER_SLAB = 1 << 16


class GridOperations:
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

    def band_variances(self, modes: Array, centres: np.ndarray) -> np.ndarray:
        """A field's variance in the bands of `band_weights`, with k in radians a voxel."""
        k, power = self.power_by_length(modes)
        bands = [(weights * power).sum() for weights in band_weights(k, centres)]
        return np.array(bands) / self._size**6

    def power_by_length(self, modes: Array) -> tuple[np.ndarray, np.ndarray]:
        """Each k above 0, in radians a voxel, and the sum of |mode|² over its whole sphere."""
        power = (modes.real**2 + modes.imag**2) * self._mirrored
        return self._k[1:], to_host(self._xp.bincount(self._squares.ravel(), power.ravel()))[1:]

    def smoothed(self, modes: Array, length: float) -> Array:
        """The field, after a Gaussian smoothing of `length` voxels."""
        gaussian = self._put(np.exp(-((self._k * length) ** 2) / 2).astype(np.float32))
        return self._inverse_fft(modes * gaussian[self._squares], (self._size,) * 3)

    def filtered(self, modes: Array, window: Callable[[np.ndarray], np.ndarray]) -> Array:
        """The field, after its modes are multiplied by window(kx) window(ky) window(kz)."""
        size = self._size
        along = self._put(window(2 * np.pi / size * frequencies(size)).astype(np.float32))
        product = modes * (along[:, None] * along[: size // 2 + 1])
        product *= along[:, None, None]
        return self._inverse_fft(product, (size,) * 3)


def band_weights(k: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """By (band, k): triangles in ln k that sum to 1. The outer two hold all that lies beyond."""
    return np.array([np.interp(np.log(k), np.log(centres), row) for row in np.eye(len(centres))])
