"""Dividing a dataset by simulation into training, validation and test cubes."""

from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError

_FEWEST = {"train": 2, "validation": 2, "test": 1}


class Split(NamedTuple):
    """Cube indices. Validation cubes calibrate errors; test cubes are only ever scored."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def split_by_simulation(
    simulation: np.ndarray, test_fraction: float, validation_fraction: float, seed: int
) -> Split:
    """Both fractions are of all simulations."""
    shuffled = np.random.default_rng(seed).permutation(np.unique(simulation))
    count = len(shuffled)
    test = max(_FEWEST["test"], round(test_fraction * count))
    held_out = test + max(_FEWEST["validation"], round(validation_fraction * count))
    if count - held_out < _FEWEST["train"]:
        raise UserError(
            f"{count} simulations are too few to train on when {held_out} are held out; "
            f"at least {sum(_FEWEST.values())} are needed"
        )
    parts = shuffled[held_out:], shuffled[test:held_out], shuffled[:test]
    return Split(*(np.flatnonzero(np.isin(simulation, part)) for part in parts))
