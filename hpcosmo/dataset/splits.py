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
    if count == 1 < len(simulation):
        raise UserError(
            f"all {len(simulation)} cubes grew from one seed, so none can be held out, and no "
            "test score or error bar would be honest; add simulations with other phases"
        )
    if count - held_out < _FEWEST["train"]:
        raise UserError(
            f"{count} simulations are too few to train on when {held_out} are held out; "
            f"at least {sum(_FEWEST.values())} are needed, and cubes that share their phases "
            "count as one"
        )
    parts = shuffled[held_out:], shuffled[test:held_out], shuffled[:test]
    return Split(*(np.flatnonzero(np.isin(simulation, part)) for part in parts))


def joined(simulation: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Each cube's simulation number, once the cubes in each of the (n, 2) pairs share theirs.

    A group takes the least of its numbers, so numbers that were right stay as they are.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    numbers, own = np.unique(simulation, return_inverse=True)
    links = coo_array((np.ones(len(pairs)), tuple(own[pairs].T)), (len(numbers),) * 2)
    _, groups = connected_components(links, directed=False)
    _, first_of_group = np.unique(groups, return_index=True)
    return numbers[first_of_group[groups[own]]]
