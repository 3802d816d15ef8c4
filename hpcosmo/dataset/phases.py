"""Telling from their long modes which cubes grew from the same initial conditions."""

import numpy as np

from hpcosmo.core.chunks import pieces
from hpcosmo.dataset.splits import joined
from hpcosmo.dataset.subcubes import block_means

_BLOCKS = 16  # per side, to which the density is coarsened
_RADIUS = 6  # of the modes used, in units of 2π/L
_FALSE_ALARM = 1e-4  # the chance of joining any two independent cubes of a dataset
_ROWS_PER_PRODUCT = 1024
# Turned or shifted copies of a cube have other phases, but the same spectrum to this in ln P.
_SAME_SPECTRUM, _SPECTRUM_BINS = 2e-5, range(3, 33)

# One of each pair of opposite wave vectors.
_WAVE_VECTORS = np.array(
    [
        n
        for n in (np.indices((2 * _RADIUS + 1,) * 3).reshape(3, -1).T - _RADIUS).tolist()
        if n > [0, 0, 0] and np.linalg.norm(n) <= _RADIUS
    ]
)
MODES = len(_WAVE_VECTORS)


def long_mode_phases(density: np.ndarray) -> np.ndarray:
    """δ/|δ| of the long modes of ln(ρ + 0.1), which gravity alters least; 0 for absent ones."""
    blocks = min(_BLOCKS, len(density))
    field = np.log(block_means(density, blocks).clip(0) + 0.1)
    modes = np.fft.fftn(field, norm="forward")[tuple(_WAVE_VECTORS.T % blocks)]
    modes *= np.exp(-1j * np.pi * _WAVE_VECTORS.sum(axis=1) / blocks)  # to the box's corner
    present = (2 * np.abs(_WAVE_VECTORS).max(axis=1) < blocks) & (np.abs(modes) > 1e-9)
    return (present * modes / np.abs(modes).clip(1e-9)).astype(np.complex64)


def sharing_phases(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The pairs (i, j) for which first[i] and second[j], by (cube, mode), agree beyond chance.

    With weights w = 1/|n|, Σ w cos(Δφ) / √(Σ w² / 2) is a standard normal for independent cubes.
    Its sign is ignored, as the two runs of a pair have opposite phases.
    """
    from scipy.special import ndtri

    weights = (first.any(axis=0) & second.any(axis=0)) / np.linalg.norm(_WAVE_VECTORS, axis=1)
    threshold = -ndtri(_FALSE_ALARM / (2 * len(first) * len(second)))
    threshold *= np.sqrt(np.sum(weights**2) / 2)
    # As real vectors, whose products are Σ w cos(Δφ).
    left = (first * weights).astype(np.complex64).view(np.float32)
    right = np.ascontiguousarray(second, np.complex64).view(np.float32)
    found = [
        np.argwhere(np.abs(left[rows] @ right.T) > threshold) + np.array([rows.start, 0])
        for rows in pieces(len(left), _ROWS_PER_PRODUCT)
    ]
    return np.concatenate(found)


def has_enough_modes(phases: np.ndarray) -> bool:
    """Whether the grids were fine enough for shared phases to show."""
    return bool(phases.any(axis=0).sum() > MODES / 2)


def join_simulations(simulation: np.ndarray, phases: np.ndarray, power: np.ndarray) -> np.ndarray:
    """A number for each cube, the same for all that share a number, phases or a spectrum."""
    return joined(simulation, np.vstack([sharing_phases(phases, phases), _same_spectra(power)]))


def _same_spectra(power: np.ndarray) -> np.ndarray:
    from scipy.spatial import KDTree

    if power.shape[1] < _SPECTRUM_BINS.start:
        return np.empty((0, 2), int)
    log_power = np.log(power[:, : _SPECTRUM_BINS.stop].clip(1e-300))
    return KDTree(log_power).query_pairs(_SAME_SPECTRUM, np.inf, output_type="ndarray")
