import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import BSpline

from hpcosmo import UserError, paint
from hpcosmo.mesh import assignment, locality
from hpcosmo.mesh.stencils import ORDERS

SCHEMES = list(ORDERS)


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("ngp", {2: 1}),
        ("cic", {2: 3 / 4, 3: 1 / 4}),
        ("tsc", {1: 1 / 32, 2: 22 / 32, 3: 9 / 32}),
        ("pcs", {1: 27 / 384, 2: 235 / 384, 3: 121 / 384, 4: 1 / 384}),
    ],
)
def test_single_particle(scheme, expected):
    grid = paint([[4.5, 8, 8]], 16, 8, scheme)
    line = [expected.get(node, 0) for node in range(8)]
    np.testing.assert_allclose(grid.sum(axis=(1, 2)), line, atol=1e-6)


@given(st.sampled_from(SCHEMES), st.integers(1, 70), st.integers(0, 600), st.integers(0, 99))
def test_equals_periodic_b_splines(scheme, mesh, count, seed):
    rng = np.random.default_rng(seed)
    positions, weights = rng.uniform(-7, 14, (count, 3)), rng.uniform(0, 2, count)
    order = ORDERS[scheme]
    spline = BSpline.basis_element(np.arange(order + 1) - order / 2, extrapolate=False)
    distance = (positions % 7 * mesh / 7)[:, :, None] - np.arange(mesh)
    share = sum(np.nan_to_num(spline(distance + image * mesh)) for image in range(-3, 4))
    expected = np.einsum("p,px,py,pz->xyz", weights, *share.swapaxes(0, 1), optimize=True)
    found = paint(positions, 7, mesh, scheme, weights)
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("x", [10.0, -0.0, -1e-9, np.nextafter(10, 11), np.nextafter(10, 9), -10])
def test_edges_of_the_box_wrap(scheme, x):
    at_origin = paint(np.zeros((1, 3)), 10, 6, scheme)
    np.testing.assert_allclose(paint(np.full((1, 3), x), 10, 6, scheme), at_origin, atol=1e-6)


def test_threads_and_chunks_change_no_bit(monkeypatch):
    positions = np.random.default_rng(0).random((30000, 3), np.float32)
    positions[:15000, 0].sort()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = paint(positions, 1, 100, "pcs")
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.setattr(assignment, "CHUNK", 7001)
    np.testing.assert_array_equal(paint(np.asfortranarray(positions), 1, 100, "pcs"), expected)


@pytest.mark.parametrize("weighted", [False, True])
def test_sorting_shuffled_particles_changes_only_rounding(monkeypatch, weighted):
    rng = np.random.default_rng(0)
    positions, weights = rng.uniform(-1, 2, (700_001, 3)), rng.random(700_001) if weighted else None
    monkeypatch.setattr(locality, "_LEAST_BATCH", 1)
    found = paint(positions, 1, 130, "tsc", weights)
    positions[5] = np.nan
    with pytest.raises(UserError, match="NaN"):
        paint(positions, 1, 130)
    positions[5] = np.random.default_rng(0).uniform(-1, 2, (6, 3))[5]
    monkeypatch.setattr(locality, "_CACHED_NODES", 130**3)
    np.testing.assert_allclose(found, paint(positions, 1, 130, "tsc", weights), rtol=1e-5)


def test_crowded_node_loses_no_mass():
    positions = np.full((3_000_000, 3), 0.3, np.float32)
    assert paint(positions, 1, 4).sum() == pytest.approx(3e6, rel=1e-6)


def test_callers_arrays_are_left_alone():
    positions, weights = np.array([[-1.0, 2, 30]]), np.array([2.0])
    paint(positions, 10, 4, weights=weights)
    assert (positions.tolist(), weights.tolist()) == ([[-1, 2, 30]], [2])
    assert positions.flags.writeable


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([[0, np.nan, 0]], 1, 4), "NaN"),
        (([[0, 0, 1e30]], 1, 4), "large"),
        (([[0, 0]], 1, 4), "shape"),
        (([[0, 0, 0]], -1, 4), "box size"),
        (([[0, 0, 0]], 1, 0), "mesh"),
        (([[0, 0, 0]], 1, 4, "tcs"), "did you mean"),
        (([[0, 0, 0]], 1, 4, "cic", [1, 2]), "weights"),
    ],
)
def test_bad_input(arguments, cause):
    with pytest.raises(UserError, match=cause):
        paint(*arguments)
