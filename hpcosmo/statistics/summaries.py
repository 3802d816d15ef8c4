"""Physical summaries of a density grid. Stored models rely on their definitions and order.

Each is a function of means over the grid of local quantities, so it means the same in any box
with the same voxels. The lowest band holds all the long modes, whose variance tells a model how
much of them a box lacks.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from hpcosmo.compute.devices import Array, on_gpu

# From voids to peaks, each weighs another range of densities.
_TRANSFORMS: tuple[Callable[[Tensor], Tensor], ...] = (
    lambda rho: torch.log(rho + 0.1),
    lambda rho: 1 / (rho + 0.1),
    lambda rho: 1 / (rho + 0.5),
    lambda rho: torch.log(rho + 2),
    torch.sqrt,
)
_BANDS = np.pi * 2.0 ** (np.arange(-7, 2) / 2)  # centres, in radians a voxel
_LEVELS = np.linspace(-2, 2.5, 8)  # of the log density
# Gaussian smoothing lengths in voxels, and the typical spread of the smoothed log density.
_SCALES = ((0.7, 0.75), (1.4, 0.55), (2.8, 0.35))
_TYPICAL_LOG = -0.45


@torch.no_grad()
def summarise(density: Array) -> np.ndarray:
    """From ρ/ρ̄ on a periodic grid, on the device that holds it."""
    rho = (density if on_gpu(density) else torch.tensor(density)).float().clamp(min=0)
    spectra = _Spectra(len(rho), rho.device)
    parts = [spectra.band_variances(transform(rho)).log() for transform in _TRANSFORMS]
    field = _TRANSFORMS[0](rho)
    parts += [_above(field, level, 0.3).mean() for level in _LEVELS]
    modes = torch.fft.rfftn(field)
    for length, spread in _SCALES:
        smooth = torch.fft.irfftn(modes * spectra.gaussian(length), field.shape)
        parts += _detail_by_environment(field - smooth, smooth, spread)
        field = smooth
    return torch.cat([part.reshape(-1).double() for part in parts]).cpu().numpy()


def _above(field: Tensor, level: float, width: float) -> Tensor:
    return (field - level).div_(width).sigmoid_()


def _detail_by_environment(detail: Tensor, smooth: Tensor, spread: float) -> list[Tensor]:
    """Moments of what a smoothing removed: everywhere, and where the rest is above three levels."""
    size = detail.abs()
    signed_square = detail * size
    moments = [size.mean(), signed_square.mean()]
    for level in (-1, 0.25, 1.5):
        inside = _above(smooth, _TYPICAL_LOG + level * spread, spread / 2)
        moments += [
            inside.mean(),
            *((inside * one).mean() for one in (detail, size, signed_square)),
        ]
    return moments


class _Spectra:
    """Works by the squared integer wavenumber of each mode."""

    def __init__(self, size: int, device: torch.device) -> None:
        n = torch.fft.fftfreq(size, 1 / size, device=device).round().int()
        half = n[: size // 2 + 1]
        self._squares = n[:, None, None] ** 2 + n[:, None] ** 2 + half**2
        self._unit = 2 * np.pi / size
        self._mirrored = torch.where((half == 0) | (2 * half.abs() == size), 1.0, 2.0)
        log_k = np.log(self._unit * np.sqrt(np.arange(1, 3 * (size // 2) ** 2 + 1)))
        triangles = [np.interp(log_k, np.log(_BANDS), row) for row in np.eye(len(_BANDS))]
        self._windows = torch.tensor(np.array(triangles), device=device)

    def band_variances(self, field: Tensor) -> Tensor:
        modes = torch.fft.rfftn(field, norm="forward")
        power = (modes.real**2 + modes.imag**2) * self._mirrored
        variances = self._windows @ self._squares.flatten().bincount(power.flatten().double())[1:]
        return variances.clamp(min=1e-6 * variances.sum() + 1e-30)  # small grids lack some bands

    def gaussian(self, length: float) -> Tensor:
        return torch.exp(self._squares * (-((self._unit * length) ** 2) / 2))
