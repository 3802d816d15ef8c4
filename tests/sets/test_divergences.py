import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from hpcosmo import UserError
from hpcosmo.sets import divergence_matrix, kl_divergence, l2_divergence, renyi_divergence
from hpcosmo.sets.neighbours import spatial_order, squared_distances
from tests.support import python

SHIFT, WIDE = 1.0, 1.5  # p is a unit Gaussian; q is shifted along one axis, and wider


def exact_renyi(alpha, d):
    mixed = alpha * WIDE**2 + 1 - alpha
    return alpha * SHIFT**2 / (2 * mixed) - d * np.log(mixed / WIDE ** (2 * alpha)) / (
        2 * alpha - 2
    )


def exact_l2(d):
    def overlap(variance, distance=0):
        return np.exp(-(distance**2) / (2 * variance)) / (2 * np.pi * variance) ** (d / 2)

    return np.sqrt(overlap(2) + overlap(2 * WIDE**2) - 2 * overlap(1 + WIDE**2, SHIFT))


@pytest.mark.parametrize("d", [1, 2])
@pytest.mark.parametrize(
    ("estimate", "exact"),
    [
        (lambda x, y: renyi_divergence(x, y, alpha=0.8, k=5), lambda d: exact_renyi(0.8, d)),
        (lambda x, y: renyi_divergence(x, y, alpha=1.2, k=9), lambda d: exact_renyi(1.2, d)),
        (
            kl_divergence,
            lambda d: d * (np.log(WIDE) + (WIDE**-2 - 1) / 2) + (SHIFT / WIDE) ** 2 / 2,
        ),
        (l2_divergence, exact_l2),
    ],
)
def test_converges_to_the_closed_form_for_gaussians(estimate, exact, d):
    rng = np.random.default_rng(0)

    def miss(count):
        x, y = rng.normal(size=(2, count, d))
        return estimate(x, WIDE * y + SHIFT * np.eye(d)[0]) / exact(d) - 1

    few, many = np.abs([miss(100) for _ in range(8)]).mean(), abs(miss(30_000))
    assert many < min(0.05, few / 2)


@given(st.integers(1, 5), st.integers(1, 9), st.integers(9, 200), st.floats(-8, 8))
def test_neighbours_equal_a_kd_trees(dimensions, k, count, exponent):
    rng = np.random.default_rng(count)
    points, queries = (10**exponent * rng.normal(1e4, 1, (n, dimensions)) for n in (count, 77))
    expected = KDTree(points).query(queries, [k])[0][:, 0]
    found = np.sqrt(squared_distances(points, queries, k))
    np.testing.assert_allclose(found, expected, atol=1e-5 * 10**exponent)


@given(st.integers(0, 1000), st.integers(1, 3), st.integers(1, 6))
def test_queries_in_spatial_order_miss_no_neighbour(seed, dimensions, k):
    rng = np.random.default_rng(seed)
    points, queries = rng.normal(size=(60, dimensions)), rng.standard_t(3, (3000, dimensions))
    queries = queries[spatial_order(queries)]
    expected = KDTree(points).query(queries, [k])[0][:, 0]
    found = np.sqrt(squared_distances(points, queries, k))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", ["renyi", "kl", "l2"])
def test_duplicate_points_give_a_finite_and_sensible_answer(kind):
    rng = np.random.default_rng(0)
    sets = [rng.normal(centre, 3, 400).round() for centre in (0, 0, 5)]
    matrix = divergence_matrix(sets, kind=kind)
    assert np.isfinite(divergence_matrix(sets, sets, kind)).all()
    assert matrix[0, 2] > 3 * abs(matrix[0, 1])


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        ([1, 2, 3], {}, "3 point.*k = 5 needs 6"),
        ([], {}, "0 point"),
        ([7] * 20, {}, "all its points in one place"),
        (np.ones((9, 2)), {}, "dimensions"),
        (range(20), {"alpha": 3, "k": 2}, "at least 3"),
        (range(20), {"alpha": -1}, "positive"),
    ],
)
def test_bad_input(x, options, cause):
    with pytest.raises(UserError, match=cause):
        renyi_divergence(x, np.arange(30.0), **options)


SHARED = """
import numpy as np
from mpi4py import MPI
from hpcosmo.sets import divergence_matrix, renyi_divergence

sets = [np.random.default_rng(n).normal(n, 1, (30 + n, 2)) for n in range(5)]
for some in (sets, sets[:2]):
    pairs = [[renyi_divergence(x, y) * (x is not y) for y in some] for x in some]
    np.testing.assert_allclose(divergence_matrix(some, comm=MPI.COMM_WORLD), pairs)
print("same")
"""


def test_ranks_share_a_matrix():
    assert python(SHARED, ranks=3).stdout.count("same") == 3
