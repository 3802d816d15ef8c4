import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hpcosmo.api.particles import find_halos
from hpcosmo.halos.linking import group_particles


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dense_cores_on_the_faces_give_a_tree_s_groups_on_any_threads(dtype, monkeypatch):
    rng = np.random.default_rng(1)
    centres = rng.integers(0, 4, (30, 3)) * 2.5 + rng.normal(size=(30, 3)) * 0.3
    offsets = rng.normal(size=(12_000, 3)) * rng.lognormal(-2, 1, (12_000, 1))
    positions = (centres[rng.integers(30, size=12_000)] + offsets).astype(dtype)
    pairs = KDTree(positions.astype(float) % 10, boxsize=10).query_pairs(0.1, output_type="ndarray")
    graph = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(positions),) * 2)
    count, expected = connected_components(graph, directed=False)
    found = []
    for threads in "1", "3":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(group_particles(positions, 10.0, 0.1))
    np.testing.assert_array_equal(*found)
    assert len(set(found[0])) == len(set(zip(found[0], expected, strict=True))) == count


def test_a_chain_in_a_vast_box_breaks_only_where_it_is_just_too_long():
    steps = np.full(99, 0.9999e-3)
    steps[49] = 1.0001e-3
    positions = 999.97 + np.outer(np.cumsum([0, *steps]), [0.6, 0.48, 0.64])
    groups = group_particles(positions, 1000.0, 1e-3)
    np.testing.assert_array_equal(np.flatnonzero(np.diff(groups)), [49])


def test_a_million_particles_at_one_point_do_not_cost_their_pairs():
    halos = find_halos(np.full((1_000_000, 3), 3.0), 10.0)
    assert halos.masses.tolist() == [1_000_000]
    assert halos.positions.tolist() == [[3, 3, 3]]


def test_centres_are_those_of_a_sphere_shrunk_by_sorting():
    rng = np.random.default_rng(2)
    positions = 5 + rng.exponential(0.02, (300, 3))
    masses, core = rng.uniform(1, 2, 300), np.arange(300)
    while True:
        centre = np.average(positions[core], axis=0, weights=masses[core])
        if 3 * len(core) // 4 < 10:
            break
        nearest = np.linalg.norm(positions[core] - centre, axis=1).argsort()
        core = core[nearest[: 3 * len(core) // 4]]
    np.testing.assert_allclose(find_halos(positions, 10.0, masses=masses).positions, [centre])
