import json

import numpy as np

import hpcosmo as api
from tests.support import hpcosmo, settings

NO_CHECK = "checks.finer-p3m.simulations=0"
SUITE = ["suite.simulations=120", "suite.particles=32", "suite.steps=3", "binning.grid=32"]
SUITE += ["suite.vary_solver=false", "binning.spectrum_mesh=32", NO_CHECK]
TRAINING = ["convnet.sub_cube=16", "convnet.epochs=15", "training.test_fraction=0.2"]


def test_the_estimators_beat_the_prior_mean(tmp_path):
    changes = [*SUITE, *TRAINING, "suite.box_size=400", "likelihood.k_max=0.25"]
    hpcosmo("run", "demo", "-o", tmp_path, *settings(*changes), OMP_NUM_THREADS="1")
    scores = json.loads((tmp_path / "metrics.json").read_text())["estimators"]
    errors = {name: scores[name]["sigma_8"]["mean_relative_error"] for name in scores}
    assert errors["convnet"] < errors["prior_mean"] / 2
    assert errors["hybrid"] < errors["prior_mean"] / 2
    assert errors["spectrum_ridge"] < errors["prior_mean"] / 1.5
    assert scores["hybrid"]["sigma_8"]["coverage_95"] > 0.75
    assert errors["likelihood"] < errors["prior_mean"] / 1.5
    assert scores["convnet"]["sigma_8"]["coverage_95"] > 0.75


def test_omega_m_is_learnt_where_the_amplitude_does_not_give_it_away(tmp_path):
    config = {
        "suite": {"simulations": 100, "box_size": 400, "particles": 32, "steps": 2},
        "prior": {"omega_m": [0.15, 0.5], "sigma_8": [0.7, 0.9]},
        "binning": {"grid": 16},
        "training": {"estimators": ["hybrid"], "test_fraction": 0.2},
        "convnet": {"sub_cube": 16, "epochs": 100},
    }
    config["suite"] |= {"vary_solver": False, "covariance_runs": 0}
    api.simulate_suite(config, tmp_path / "dataset.h5")
    labels = api.open_dataset(tmp_path / "dataset.h5").labels(["omega_m", "sigma_8"])
    assert abs(np.corrcoef(labels.T)[0, 1]) < 0.2
    scores = api.train(tmp_path / "dataset.h5").scores
    errors = {name: scores[name]["omega_m"]["mean_relative_error"] for name in scores}
    assert errors["hybrid"] < 0.5 * errors["prior_mean"]
    assert errors["convnet"] < 0.75 * errors["prior_mean"]


def test_the_papers_network_learns(tmp_path):
    """Lognormal grids, whose width is the label."""
    rng, widths = np.random.default_rng(0), np.linspace(0.3, 1.0, 20)
    grids = np.exp(widths[:, None, None, None] * rng.normal(size=(20, 56, 56, 56)))
    np.save(tmp_path / "grids.npy", grids.astype(np.float32))
    reading = api.ReadOptions(box_size=100, scheme="ngp")
    dataset = api.preprocess(tmp_path / "grids.npy", params={"width": widths}, reading=reading)
    changes = {"training.targets": ["width"], "training.test_fraction": 0.25}
    changes |= {"paper.sub_cube": 56, "paper.epochs": 40, "paper.batch_size": 6}
    scores = api.train(dataset, estimators=["paper"], overrides=changes).scores
    errors = {name: scores[name]["width"]["mean_relative_error"] for name in scores}
    assert errors["paper"] < errors["prior_mean"] / 2
