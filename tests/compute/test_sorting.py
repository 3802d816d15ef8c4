import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hpcosmo.compute.sorting import find_first_places, group_by_key

KEYS = st.lists(st.integers(0, 6)).map(lambda keys: np.array(keys, np.int32))


@given(KEYS)
def test_grouping_is_numpys_stable_sort(keys):
    starts, order = np.empty(8, np.int64), np.empty(len(keys), np.int64)
    group_by_key(starts, order, keys)
    np.testing.assert_array_equal(order, keys.argsort(kind="stable"))
    np.testing.assert_array_equal(starts, np.sort(keys).searchsorted(range(8)))


@given(KEYS, st.integers(1, 4))
def test_each_share_starts_after_the_earlier_ones_items(keys, count):
    shares, table = np.array_split(keys, count), np.empty((count, 7), np.int64)
    find_first_places(table, shares)
    for (share, key), place in np.ndenumerate(table):
        assert place == sum(keys < key) + sum(sum(part == key) for part in shares[:share])
