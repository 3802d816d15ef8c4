import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from hpcosmo.api.particles import find_halos
from hpcosmo.halos.friends_of_friends import group_particles


@given(st.integers(0, 1000), st.integers(1, 400), st.floats(0.2, 6))
def test_groups_equal_a_brute_force_grouping(seed, count, linking_length):
    rng = np.random.default_rng(seed)
    positions = rng.integers(-1, 3, (count, 3)) * 10 + rng.normal(size=(count, 3)) * 1.5
    apart = (positions[:, None] - positions + 10) % 20 - 10
    expected = connected_components(np.linalg.norm(apart, axis=2) <= linking_length)[1]
    found = group_particles(positions, 20.0, linking_length)
    np.testing.assert_array_equal(found[:, None] == found, expected[:, None] == expected)


def test_properties_of_a_plummer_sphere_on_the_boundary():
    rng, count, scale, mass = np.random.default_rng(0), 20_000, 0.1, 1e14
    radii = scale / np.sqrt(rng.uniform(0, 0.99, count) ** (-2 / 3) - 1)
    directions = rng.normal(size=(count, 3))
    sphere = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    positions = (sphere + np.array([0.05, 40, 99.9])) % 100
    velocities = rng.normal([100, 0, -50], 300, (count, 3))
    halos = find_halos(positions, 100.0, velocities, 0.99 * mass / count, redshift=1)
    assert halos.masses == pytest.approx([0.99 * mass])
    np.testing.assert_allclose(halos.positions, [[0.05, 40, 99.9]], atol=0.03)
    np.testing.assert_allclose(halos.velocities, [[100, 0, -50]], atol=7)
    assert halos.dispersions == pytest.approx([300], rel=0.01)
    assert halos.half_mass_radii == pytest.approx([1.3 * scale], rel=0.03)
    peak = np.sqrt(4.301e-9 * mass / (scale / 2) * 2 / 3**1.5)  # physical radii are half
    assert halos.v_max == pytest.approx([peak], rel=0.03)
    assert sorted(halos.members) == list(range(count))
