import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict

from hpcosmo.estimators.curves import apply_curve, fit_curve
from hpcosmo.estimators.estimator import Estimate
from hpcosmo.estimators.readout import fit_readout, read_out
from hpcosmo.models.calibration import Calibration, LabelSpread
from hpcosmo.statistics.summaries import summarise


def test_a_curve_undoes_saturation_between_the_epochs_too():
    rng, epochs = np.random.default_rng(0), np.linspace(0, 2, 9)
    truth = np.tile(epochs, 12)
    raw = np.tanh(truth - 0.8) + 0.003 * rng.normal(size=len(truth))
    knots, held_out = fit_curve(raw, truth, np.arange(12).repeat(9))
    assert np.abs(held_out - truth).mean() < 0.01
    between = epochs[1:] - 0.125
    np.testing.assert_allclose(apply_curve(knots, np.tanh(between - 0.8)), between, atol=0.02)


def test_an_unbiased_estimator_gets_no_curve():
    rng = np.random.default_rng(0)
    raw = rng.normal(size=50)
    assert fit_curve(raw, raw + 0.3 * rng.normal(size=50), np.arange(50))[0] == []


@pytest.mark.parametrize("volume", [0.25, 8, 1e6])
def test_other_volumes_give_the_posterior_of_their_own_noise(volume):
    """A linear Gaussian model, whose posterior is known at any noise."""
    prior, noise = np.array([[1, 0.9], [0.9, 1]]), np.array([[0.3, 0.05], [0.05, 0.1]])
    floor, mean, data = noise / 10, np.array([5.0, 7.0]), np.array([6.0, 7.2])

    def posterior(noise):
        gain = prior @ np.linalg.inv(prior + noise)
        return mean + gain @ (data - mean), gain @ noise

    values, covariance = posterior(noise)
    calibration = Calibration(
        offsets=[None, None],
        curves=[[], []],
        covariance=covariance,
        between_solvers=covariance / 10,
        labels=LabelSpread(mean=mean, covariance=prior, reach=3),
    )
    found = calibration.apply(Estimate(values), volume)
    for one, expected in zip(found, posterior(floor + (noise - floor) / volume), strict=False):
        np.testing.assert_allclose(one, expected)
    unmeasured = calibration.model_copy(update={"between_solvers": None})
    np.testing.assert_allclose(unmeasured.apply(Estimate(values), 1e6)[1], covariance)


@pytest.mark.parametrize("volume", [1, 1.1, 64])
def test_errors_hold_for_unseen_solvers_at_any_volume(volume):
    rng, unseen, variance = np.random.default_rng(0), 0.02, 0.25
    calibration = Calibration(
        offsets=[None],
        curves=[[]],
        covariance=[[variance / (1 + variance)]],
        between_solvers=[[0]],
        unseen_solver=[[unseen]],
        labels=LabelSpread(mean=[0], covariance=[[1]], reach=3),
    )
    truth, noise, bias = rng.normal(size=(3, 1500, 1))
    raw = (truth + noise * (variance / volume) ** 0.5) / (1 + variance) + bias * unseen**0.5
    values, covariances, _ = zip(
        *(calibration.apply(Estimate(one), volume) for one in raw), strict=True
    )
    assert np.mean((values - truth) ** 2) == pytest.approx(covariances[0].item(), rel=0.1)
    assert covariances[0].item() > unseen


def test_a_family_that_no_feature_reveals_is_missed_when_unseen():
    rng, solvers = np.random.default_rng(0), np.resize(["a", "b", "c"], 300)
    labels = rng.normal(size=(300, 1))
    features = labels + 0.01 * rng.normal(size=(300, 1)) + 0.1 * (solvers == "c")[:, None]
    misses = fit_readout(features, labels, np.arange(300), solvers)["unseen_solver"] - labels
    assert misses[solvers == "c"].mean() == pytest.approx(0.1, abs=0.005)


def test_readout_is_a_ridge_that_copies_of_a_cube_do_not_fool():
    rng = np.random.default_rng(0)
    features, fresh = rng.normal(size=(2, 40, 30))
    labels = features[:, :1] + rng.normal(size=(40, 1))
    fitted = fit_readout(features, labels, np.arange(40), None)
    once = read_out(fitted["readout"], fresh)
    copies = features.repeat(3, axis=0), labels.repeat(3, axis=0), np.arange(40).repeat(3)
    np.testing.assert_allclose(
        read_out(fit_readout(*copies, None)["readout"], fresh), once, atol=1e-6
    )
    scale = features.std(axis=0)
    ridges = [Ridge(40 * a).fit(features / scale, labels) for a in np.logspace(-7, 2, 28)]
    (same,) = [one for one in ridges if np.allclose(one.predict(fresh / scale), once[:, 0])]
    left_out = cross_val_predict(same, features / scale, labels[:, 0], cv=40)
    np.testing.assert_allclose(fitted["left_out"][:, 0], left_out, atol=1e-6)


def test_summaries_ignore_shifts_turns_and_tiling():
    density = np.random.default_rng(0).lognormal(-0.5, 1, (16, 16, 16)).astype(np.float32)
    expected = summarise(density)
    for same in (np.roll(density, 5, 1).T[::-1].copy(), np.tile(density, (3, 3, 3))):
        np.testing.assert_allclose(summarise(same), expected, atol=2e-5)
    variance = np.exp(expected[:9]).sum()  # the bands of the first transform share out all modes
    assert variance == pytest.approx(np.log(density + 0.1).var(), rel=1e-4)
