import json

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
    assert errors["likelihood"] < errors["prior_mean"] / 1.5
    assert scores["convnet"]["sigma_8"]["coverage_95"] > 0.75


def test_the_papers_recipe_trains(tmp_path):
    changes = ["suite.simulations=6", "suite.particles=16", "suite.covariance_runs=0"]
    changes += ["training.estimators=['paper']", "paper.epochs=8", "paper.batch_size=3"]
    changes += ["binning.grid=64", NO_CHECK]
    hpcosmo("run", "demo", "-o", tmp_path, *settings(*changes), OMP_NUM_THREADS="1")
    stored = json.loads((tmp_path / "predictions/paper.json").read_text())
    assert 0.2 < stored["values"][0][0] < 0.4
    assert stored["spread"].keys() == {"symmetries"}
