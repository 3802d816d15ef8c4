import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LassoCV
from sklearn.metrics import roc_auc_score
from sklearn.utils import estimator_checks

from hpcosmo import sets as learners

ESTIMATORS = [name for name in learners.__all__ if name[0].isupper()]


def correlated(rng, correlation, count=150):
    """Points whose margins are the same for every correlation."""
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], count)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_follows_scikit_learns_conventions(name):
    """Its other checks feed rows of numbers, where these take sets."""
    estimator = getattr(learners, name)()
    for check in ("no_attributes_set_in_init", "parameters_default_constructible", "set_params"):
        getattr(estimator_checks, f"check_{check}")(name, estimator)
    with pytest.raises(NotFittedError):
        getattr(clone(estimator), "transform" if "Projection" in name else "predict")([[1.0]])


def test_machines_learn_from_the_shape_of_a_distribution():
    rng = np.random.default_rng(0)
    truth = rng.uniform(-0.9, 0.9, 160)
    sets = [correlated(rng, value) for value in truth]
    regressor = learners.SupportDistributionRegressor().fit(sets[:100], truth[:100])
    assert pickle.loads(pickle.dumps(regressor)).score(sets[100:], truth[100:]) > 0.9
    names = np.array(["falling", "round", "rising"])[np.digitize(truth, [-0.4, 0.4])]
    classifier = learners.SupportDistributionClassifier().fit(sets[:100], names[:100])
    assert classifier.score(sets[100:], names[100:]) > 0.8


def test_planted_groups_of_ordinary_points_are_found():
    rng = np.random.default_rng(0)
    planted = np.arange(200) % 20 == 0
    sets = [correlated(rng, rng.uniform(*(0.65, 0.8) if odd else (-0.2, 0.2))) for odd in planted]
    detector = learners.GroupAnomalyDetector(n_neighbors=15)
    marks = detector.fit_predict(sets[:100])
    assert roc_auc_score(planted[:100], detector.anomaly_scores_) > 0.95
    assert roc_auc_score(planted[100:], -detector.score_samples(sets[100:])) > 0.95
    assert (marks[planted[:100]] == -1).mean() >= 0.8


def test_fusso_finds_the_support_and_beats_a_lasso_on_peaks():
    rng, grid = np.random.default_rng(0), np.linspace(0, 1, 50)
    waves = np.sin(np.pi * np.arange(1, 6)[:, None] * grid)
    functions = rng.normal(size=(400, 40, 5)) / np.arange(1, 6) @ waves
    weights = {3: np.ones(50), 17: 3 * (grid - 0.3), 31: 3 * np.cos(5 * grid)}
    targets = sum(functions[:, n] @ weight / 50 for n, weight in weights.items())
    targets += 0.1 * rng.normal(size=400)
    functions += 0.1 * rng.normal(size=functions.shape)
    model = learners.FuSSO().fit(functions[:200], targets[:200])
    assert np.flatnonzero(model.support_).tolist() == list(weights)
    peaks = functions.max(axis=2)
    rival = LassoCV().fit(peaks[:200], targets[:200]).score(peaks[200:], targets[200:])
    assert 1 - model.score(functions[200:], targets[200:]) < (1 - rival) / 10
