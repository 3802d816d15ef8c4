import numpy as np
import pytest

from hpcosmo.inference.coverage import gaussian_levels, joint_level, thinned
from hpcosmo.inference.posterior import Posterior

COVARIANCE = np.array([[1.0, 0.9], [0.9, 1.0]])


@pytest.fixture(scope="module")
def posterior():
    """A Gaussian in x and y, as weighted draws from a wider one, beside an idle parameter."""
    normal = 1.5 * np.random.default_rng(0).standard_normal((20_000, 2))
    weights = np.exp(-(normal**2).sum(axis=1) * (1 - 1 / 1.5**2) / 2)
    samples = np.c_[normal @ np.linalg.cholesky(COVARIANCE).T, np.linspace(0, 1, len(normal))]
    ranges = {"x": (-np.inf, np.inf), "y": (-np.inf, np.inf), "idle": (0, 1)}
    return Posterior(ranges, samples, weights / weights.sum(), np.zeros(len(normal)))


@pytest.mark.parametrize("truth", [(1.0, 1.0), (0.3, -0.3), (2.0, 1.5), (9.0, -9.0)])
def test_joint_levels_are_those_of_a_gaussian(posterior, truth):
    truth = np.array(truth)
    expected = 1 - np.exp(-truth @ np.linalg.solve(COVARIANCE, truth) / 2)
    assert joint_level(posterior, ["x", "y"], truth) == pytest.approx(expected, abs=0.06)
    assert gaussian_levels(-truth, COVARIANCE)[1] == pytest.approx(expected)


def test_a_truth_above_the_mean_has_a_high_rank():
    ranks, _ = gaussian_levels(np.array([-1.0, 0.0]), COVARIANCE)
    np.testing.assert_allclose(ranks, [0.8413, 0.5], atol=1e-4)


def test_thinning_keeps_the_moments(posterior):
    few = thinned(posterior, 2000)
    assert len(few.samples) <= 2000
    np.testing.assert_allclose(few.covariance[:2, :2], COVARIANCE, atol=0.08)
