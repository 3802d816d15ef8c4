"""The linear variance that a box holds in bands of k × cell."""

import numpy as np

from hpcosmo.cosmology.linear_table import LinearSpectra
from hpcosmo.statistics.grid_operations import band_weights
from hpcosmo.statistics.pyramid import BANDS
from hpcosmo.statistics.shells import lattice_points

_LONG = 5.0  # cells; a Gaussian that tells the longest modes from the rest of the lowest band
_NODES = 240  # in ln k, between which the spectrum is interpolated


def mode_weights(k: np.ndarray) -> np.ndarray:
    """By (band, k), for k in radians a cell. Modes beyond the Nyquist sphere count for nothing."""
    bands = band_weights(k, BANDS)
    return np.vstack([bands, bands[0] * np.exp(-((k * _LONG) ** 2))]) * (k < np.pi)


class LinearBands:
    """For a box of `cells` a side. Sums run over its own modes, so a small one lacks long ones."""

    def __init__(self, box_size: float, cells: int) -> None:
        counts = lattice_points(cells // 2)
        squares = np.flatnonzero(counts)[1:]
        self._counts, lengths = counts[squares], np.sqrt(squares)
        self._weights = mode_weights(2 * np.pi / cells * lengths)
        # Each mode is shared between the two nodes around it. The first nodes are modes.
        nodes = np.union1d(lengths[:60], np.geomspace(lengths[59], lengths[-1], _NODES)[1:])
        place = np.interp(lengths, nodes, np.arange(len(nodes)))
        self._below = place.astype(int).clip(max=len(nodes) - 2)
        self._share, self._k = place - self._below, 2 * np.pi / box_size * nodes
        self._on_nodes = self._gathered(self._weights * self._counts) / box_size**3
        products = self._weights[:, None] * self._weights * self._counts
        self._pairs_on_nodes = self._gathered(products) / box_size**6

    def variances(self, spectra: LinearSpectra) -> np.ndarray:
        """Expected, by (cosmology, band)."""
        return spectra.power(self._k) @ self._on_nodes.T

    def log_covariance(self, spectra: LinearSpectra) -> np.ndarray:
        """Of the ln of one cosmology's variances, between realisations. k and −k vary together."""
        variances = self.variances(spectra)[0]
        covariance = 2 * self._pairs_on_nodes @ spectra.power(self._k)[0] ** 2
        return covariance / np.outer(variances, variances)

    def _gathered(self, by_mode: np.ndarray) -> np.ndarray:
        def gather(row: np.ndarray) -> np.ndarray:
            low = np.bincount(self._below, row * (1 - self._share), len(self._k))
            return low + np.bincount(self._below + 1, row * self._share, len(self._k))

        return np.apply_along_axis(gather, -1, by_mode)
