"""A covariance that varies smoothly, by the modified Cholesky regression of Pourahmadi 1999.

Each entry is predicted from those before it:

    r_j = Σ_{i<j} φ_ji r_i + σ_j ε_j

where φ and ln σ² are linear in some given terms. Any such values make a valid covariance.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

_PRIOR_ROWS = 30  # pull each slope towards 0 about as much as this many rows would
_ROUNDS = 2


@dataclass(frozen=True)
class SmoothCovariance:
    axes: np.ndarray  # by (axis, entry); along them, the mean covariance is 1
    slopes: np.ndarray  # φ, by (j, i, term)
    log_variances: np.ndarray  # by (j, term)

    @classmethod
    def of(cls, residuals: np.ndarray, terms: np.ndarray) -> Self:
        """From residuals by (row, entry), and terms of order 1 by (row, term)."""
        scale = np.sqrt((residuals**2).mean(axis=0))
        _, values, directions = np.linalg.svd(residuals / scale, full_matrices=False)
        axes = values[:, None] * directions * scale / np.sqrt(len(residuals))
        white = residuals @ np.linalg.inv(axes)
        size, count = white.shape[1], terms.shape[1]
        slopes, log_variances = np.zeros((size, size, count)), np.zeros((size, count))
        products = (white[:, :, None] * terms[:, None]).reshape(len(white), -1)
        for j in range(size):
            earlier, misses = products[:, : j * count], white[:, j]
            for _ in range(_ROUNDS):
                weighted = earlier.T / np.exp(terms @ _log_variance(misses, terms))
                gram = weighted @ earlier + _PRIOR_ROWS * np.eye(j * count)
                found = np.linalg.solve(gram, weighted @ white[:, j])
                misses = white[:, j] - earlier @ found
            slopes[j, :j], log_variances[j] = found.reshape(j, count), _log_variance(misses, terms)
        return cls(axes, slopes, log_variances)

    def at(self, terms: np.ndarray) -> np.ndarray:
        root = np.linalg.inv(np.eye(len(self.axes)) - self.slopes @ terms)
        root = self.axes.T @ (root * np.exp(self.log_variances @ terms / 2))
        return root @ root.T

    @property
    def mean(self) -> np.ndarray:
        return self.axes.T @ self.axes


def _log_variance(misses: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """The coefficients of ln σ² that are likeliest for Gaussian misses, by Fisher scoring."""
    inverse = np.linalg.pinv(terms)
    found = inverse @ np.full(len(terms), np.log(np.mean(misses**2)))
    for _ in range(25):
        found += 0.7 * inverse @ (misses**2 / np.exp(terms @ found) - 1).clip(max=30)
    return found
