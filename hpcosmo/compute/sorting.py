"""A stable counting sort of items by a small integer key.

`find_first_places` says where each key's items begin. A kernel then goes through the items in
order, and moves each to its `next_place`.
"""

from collections.abc import Sequence

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.threads import for_each


def group_by_key(starts: np.ndarray, order: np.ndarray, keys: np.ndarray) -> None:
    """Fill `starts` and `order`: the items with key k are order[starts[k] : starts[k + 1]]."""
    # Once its items have moved, a key's next place is where the following key's items start.
    starts[0], places = 0, starts[1:]
    find_first_places(places.reshape(1, -1), [keys])
    _move_indices(order, places, keys)


def find_first_places(table: np.ndarray, shares: Sequence[np.ndarray]) -> None:
    """Fill `table`, by (share, key), with where the first such item goes in the sorted order.

    `shares` are consecutive parts of the items' keys. A thread can move each, and the result does
    not depend on how many there are.
    """
    table[:] = 0
    for_each(lambda share: _count(table[share], shares[share]), len(shares))
    _counts_to_places(table)


@inline
def next_place(places: np.ndarray, key: int) -> int:
    """Where a share's next item goes. It advances `places`, that share's row of the table."""
    place = places[uint64(key)]
    places[uint64(key)] = place + 1
    return place


@kernel
def _count(counts: np.ndarray, keys: np.ndarray) -> None:
    for key in keys:
        counts[uint64(key)] += 1


@kernel
def _counts_to_places(table: np.ndarray) -> None:
    total = 0
    for key in range(table.shape[1]):
        for share in range(len(table)):
            count = table[uint64(share), uint64(key)]
            table[uint64(share), uint64(key)] = total
            total += count


@kernel
def _move_indices(order: np.ndarray, places: np.ndarray, keys: np.ndarray) -> None:
    for item in range(len(keys)):
        order[uint64(next_place(places, keys[uint64(item)]))] = item
