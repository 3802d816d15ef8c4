import numpy as np
import pytest

from hpcosmo.estimators.suite_prior import SuitePrior
from hpcosmo.inference.regression import fit_polynomial, left_out_leverages


def log_density(prior, **columns):
    return prior.log_density({name: np.array(one, float) for name, one in columns.items()})


def test_flat_labels_give_a_flat_prior_within_the_suites_own_bounds():
    x, y = np.random.default_rng(0).uniform([0.2, -1], [0.4, 1], (200, 2)).T
    prior = SuitePrior.of({"x": x, "y": y}, 200, {"prior": {"x": {"low": 0.2, "high": 0.4}}})
    assert prior.ranges["x"] == (0.2, 0.4)
    assert prior.ranges["y"] == pytest.approx((-1, 1), abs=0.03)
    assert not log_density(prior, x=x, y=y).any()


def test_the_papers_prior_is_flat_along_its_band_and_normal_across():
    rng = np.random.default_rng(0)
    omega_m = rng.uniform(0.25, 0.35, 2000)
    labels = {"omega_m": omega_m, "sigma_8": omega_m**0.5 * np.exp(0.018 * rng.normal(size=2000))}
    prior = SuitePrior.of(labels, 2000, {})
    along = np.array([0.26, 0.3, 0.34])
    assert np.ptp(log_density(prior, omega_m=along, sigma_8=along**0.5)) < 0.25
    across = 0.3**0.5 * np.exp(0.018 * np.array([0, -2, 2]))
    found = log_density(prior, omega_m=[0.3] * 3, sigma_8=across)
    np.testing.assert_allclose(found[1:] - found[0], -2, atol=0.2)


def test_a_prior_that_is_flat_in_the_logarithm():
    prior = SuitePrior.of(
        {"mass": np.geomspace(1, 16, 500)}, 500, {"prior": {"mass": {"low": 1, "high": 16}}}
    )
    np.testing.assert_allclose(np.diff(log_density(prior, mass=[2, 4, 8])), -np.log(2), atol=0.03)


def test_a_polynomial_finds_its_degree_and_leaves_out_whole_groups():
    rng = np.random.default_rng(0)
    x, groups = rng.uniform(-1, 1, (60, 1)), rng.integers(20, size=60)
    y = x**3 + 0.01 * rng.normal(size=x.shape)
    polynomial, misses = fit_polynomial(x, y, groups)
    assert polynomial.powers.max() == 3
    own, terms = groups == groups[0], np.vander(x[:, 0], 4)
    without = np.linalg.pinv(terms[~own])
    np.testing.assert_allclose(misses[own], y[own] - terms[own] @ without @ y[~own], atol=1e-7)
    leverages = left_out_leverages(polynomial.hat_root(x), groups)
    np.testing.assert_allclose(leverages[own], ((terms[own] @ without) ** 2).sum(axis=1), atol=1e-6)
