from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcosmo.dataset.splits import split_by_simulation
from hpcosmo.dataset.subcubes import block_means, cut_subcubes, tile_corners


def numbered(cubes, grid):
    return np.arange(cubes * grid**3, dtype=np.float32).reshape(cubes, grid, grid, grid)


def test_the_48_symmetries_of_a_periodic_crop():
    density, corner = numbered(2, 5), np.array([3, 0, 4])
    crop = np.roll(density[1], -corner, (0, 1, 2))[:3, :3, :3]
    expected = {
        crop.transpose(axes)[::x, ::y, ::z].tobytes()
        for axes, (x, y, z) in product(permutations(range(3)), product((1, -1), repeat=3))
    }
    found = cut_subcubes(density, np.ones(48, int), np.tile(corner, (48, 1)), np.arange(48), 3)
    assert len(expected) == 48
    assert {subcube.tobytes() for subcube in found} == expected
    np.testing.assert_array_equal(found[0], crop)


@given(st.integers(1, 12), st.integers(1, 12))
def test_tiles_cover_the_cube(grid, size):
    corners = tile_corners(grid, size)
    zeros = np.zeros(len(corners), int)
    assert len(np.unique(cut_subcubes(numbered(1, grid), zeros, corners, zeros, size))) == grid**3


@given(st.integers(5, 80), st.integers(1, 4), st.integers(0, 99))
def test_no_simulation_is_in_two_parts(simulations, snapshots, seed):
    simulation = np.tile(np.arange(simulations), snapshots)
    split = split_by_simulation(simulation, 0.1, 0.1, seed)
    assert sorted(np.concatenate(split)) == list(range(len(simulation)))
    assert sum(len(set(simulation[part])) for part in split) == simulations
    assert min(map(len, split)) > 0


@pytest.mark.parametrize("per_side", [1, 3, 4])
def test_block_means_share_out_the_voxels_on_their_edges(per_side):
    density = np.random.default_rng(0).random((6, 6, 6))
    fine = np.roll(np.kron(density, np.ones((2, 2, 2))), -1, (0, 1, 2))  # cells between the nodes
    expected = fine.reshape((per_side, 12 // per_side) * 3).mean(axis=(1, 3, 5))
    np.testing.assert_allclose(block_means(density, per_side), expected)
