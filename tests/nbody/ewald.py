"""Periodic Newtonian forces by Ewald's sum."""

from itertools import product

import numpy as np
from scipy.special import erfc


def ewald_field(positions, masses, box_size, targets):
    """−∇∇⁻²δ in Mpc/h at the particles `targets`, unsoftened, for masses with a mean of 1."""
    x, alpha, most = positions.astype(float) / box_size, 7.0, 8
    field = np.empty((len(targets), 3))
    for row, target in enumerate(targets):
        apart = (x - x[target] + 0.5) % 1 - 0.5
        r = np.linalg.norm(apart, axis=1)
        r[target] = np.inf
        screen = erfc(alpha * r) + 2 * alpha / np.sqrt(np.pi) * np.minimum(r, 1) * np.exp(
            -((alpha * r) ** 2)
        )
        field[row] = masses * screen / (4 * np.pi * r**3) @ apart
    n = np.arange(-most, most + 1)
    waves = np.exp(-2j * np.pi * x.T[:, :, None] * n)
    for (i, nx), (j, ny) in product(enumerate(n), repeat=2):
        across = waves[0, :, i] * waves[1, :, j]
        k = 2 * np.pi * np.column_stack(np.broadcast_arrays(nx, ny, n))
        squared = np.maximum((k**2).sum(axis=1), 1)
        modes = (masses * across) @ waves[2] * np.exp(-squared / (4 * alpha**2)) / squared
        here = (across[targets, None] * waves[2, targets]).conj()
        field -= (here * modes).imag @ k
    return field * box_size / len(x)
