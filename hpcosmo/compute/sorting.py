"""Grouping items by a small integer key."""

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import kernel


@kernel
def group_by_key(starts: np.ndarray, order: np.ndarray, keys: np.ndarray) -> None:
    """A stable counting sort: the items with key k are order[starts[k] : starts[k + 1]]."""
    starts[:] = 0
    for key in keys:
        starts[uint64(key)] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for n in range(len(keys) - 1, -1, -1):
        key = uint64(keys[uint64(n)])
        starts[key] -= 1
        order[uint64(starts[key])] = n
