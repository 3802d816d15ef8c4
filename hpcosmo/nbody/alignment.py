"""Placing the force mesh against the particles' lattice.

CIC's force on a slightly displaced lattice depends on where that sits in the cells. With a place t
along an axis, the response to a mode is off by about (1/6 − t (1 − t)) (k × cell)², which several
e-folds of growth turn into percents of the power. Large-scale flows then spread t evenly, where
that term averages to 0, but at coarse spacings only late or never.
"""

import numpy as np

# Between the zeros of that term for a perfect lattice (0.21) and for one that is spreading (0.25).
_BEST_PLACE = 0.23
_SAMPLE = 1 << 20


def lattice_places(positions: np.ndarray, cell_size: float) -> np.ndarray:
    """Where particles sit within the cells along each axis, as a circular mean, in cells."""
    sample = positions[:: len(positions) // _SAMPLE | 1].astype(float)
    return np.angle(np.exp(2j * np.pi / cell_size * sample).sum(axis=0)) / (2 * np.pi)


def shift_to_mesh(places: np.ndarray, cell_size: float) -> np.ndarray:
    """In Mpc/h: what a solver adds to the positions while it runs, for a lattice at `places`."""
    return (_BEST_PLACE - places % 1) * cell_size
