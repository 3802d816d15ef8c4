"""The emulators' fits, on functions and covariances that are known."""

import numpy as np
import pytest

from hpcosmo.inference.polynomials import largest_terms, monomials, powers_up_to
from hpcosmo.inference.series import Rows, fit_series
from hpcosmo.inference.smooth_covariance import SmoothCovariance


def truth(x):
    """The last variable is a setting that only differences vary."""
    return np.stack([np.sin(x[..., 0]) + x[..., 1] * x[..., 2], np.exp(x[..., 1] / 2)], axis=-1)


@pytest.fixture(scope="module")
def series():
    rng = np.random.default_rng(0)
    points = rng.uniform(-1.5, 1.5, (300, 3, 3)) * [1, 1, 0]
    shared = rng.normal(size=(300, 1, 2))  # a group's rows have much of their noise in common
    noise = 0.05 * (0.8 * shared + 0.6 * rng.normal(size=(300, 3, 2)))
    moved = points + rng.uniform(-1, 1, (300, 3, 1)) * [0, 0, 1]
    changes = truth(moved) - truth(points) + 0.002 * rng.normal(size=(300, 3, 2))
    ones = np.ones((300, 3))
    kinds = [Rows(points, truth(points) + noise, ones), Rows(moved, changes, ones, less=points)]
    return fit_series(kinds, np.full(3, 0.3), np.full(3, 7), 50)


def test_a_series_beats_its_noise_and_knows_by_how_much(series):
    points = np.random.default_rng(1).uniform(-1, 1, (500, 3))
    found = np.sqrt(np.mean((series(points) - truth(points)) ** 2))
    claimed = 0.05 * np.sqrt((series.error_terms(points) ** 2).sum(axis=1).mean())
    assert found < 0.008
    assert 0.4 < found / claimed < 2


def test_a_series_follows_its_tangent_beyond_its_points(series):
    edge, far, farther = series(np.array([[0, y, 0] for y in (series.bounds[1, 1], 10, 20)]))[:, 1]
    assert (farther - far) / 10 == pytest.approx((far - edge) / 8.5, rel=0.01)
    assert (farther - far) / 10 == pytest.approx(np.exp(0.75) / 2, rel=0.15)


def test_monomials_are_products_of_powers():
    points = np.random.default_rng(2).normal(size=(5, 3))
    chosen = largest_terms(np.array([0.9, 0.1, 0.5]), np.array([3, 3, 1]), 9)
    assert (chosen <= [3, 3, 1]).all()
    for powers in (powers_up_to(3, 3), powers_up_to(3, 3)[::-2], chosen):
        np.testing.assert_allclose(monomials(points, powers), (points[:, None] ** powers).prod(-1))


def test_a_covariance_follows_its_variable():
    rng = np.random.default_rng(3)
    x, (first, second) = rng.uniform(-1, 1, 20_000), rng.normal(size=(2, 20_000))
    residuals = np.transpose([first, 0.6 * x * first + 0.5 * np.exp(x / 3) * second])
    found = SmoothCovariance.of(residuals, np.vander(x, 4, increasing=True))
    for x in (-0.7, 0.7):
        expected = [[1, 0.6 * x], [0.6 * x, 0.36 * x**2 + 0.25 * np.exp(2 * x / 3)]]
        np.testing.assert_allclose(found.at(x ** np.arange(4)), expected, atol=0.06)
