import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hpcosmo.mesh.slabs import _group_by_rank


@given(st.integers(1, 9), st.floats(0.001, 2), st.integers(0, 99))
def test_a_rank_gets_the_particles_within_reach_of_its_slab(ranks, reach, count):
    box_size = 50.0
    positions = np.random.default_rng(count).uniform(-60, 110, (count, 3))
    order, counts = _group_by_rank(positions, box_size, reach, ranks)
    for rank, found in enumerate(np.split(order, counts.cumsum()[:-1])):
        apart = positions[:, 0] / box_size - (rank + 0.5) / ranks
        near = np.abs(apart - apart.round()) < reach + 0.5 / ranks
        np.testing.assert_array_equal(found, np.flatnonzero(near))
