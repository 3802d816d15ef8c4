"""Run folders that earlier releases wrote. They are never regenerated."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import hpcosmo
from hpcosmo.pipeline.config import load_config
from tests import support

FOLDERS = sorted(Path(__file__).with_name("stored").iterdir())
MODELS = [path for folder in FOLDERS for path in sorted(folder.glob("models/*.npz"))]


@pytest.mark.parametrize("model", MODELS, ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_stored_models_repeat_their_predictions(model):
    folder, estimator = model.parents[1], model.stem
    dataset = hpcosmo.open_dataset(folder / "dataset.h5")
    assert len(dataset) == load_config(str(folder / "config.toml")).suite.simulations
    stored = json.loads((folder / f"predictions/{estimator}.json").read_text())
    found = hpcosmo.load_model(folder, estimator).predict_cube(dataset.cube(stored["cubes"][0]))
    for key in ("value", "error"):
        np.testing.assert_allclose([one[key] for one in found.values()], stored[f"{key}s"][0], 1e-3)


def test_the_oldest_run_resumes(tmp_path):
    folder = FOLDERS[0]
    copy = shutil.copytree(folder, tmp_path / "run")
    support.hpcosmo("run", folder / "config.toml", "-o", copy)
    before, after = (json.loads((one / "metrics.json").read_text()) for one in (folder, copy))
    for name, scores in before["estimators"].items():
        error = after["estimators"][name]["sigma_8"]["mean_relative_error"]
        assert error == pytest.approx(scores["sigma_8"]["mean_relative_error"], rel=1e-2)
    assert "hybrid" in after["estimators"]
    assert load_config(str(copy / "config.toml")) == load_config(str(folder / "config.toml"))


def test_a_newer_format_is_refused(tmp_path):
    with h5py.File(shutil.copy(FOLDERS[0] / "dataset.h5", tmp_path), "r+") as file:
        file.attrs["format_version"] = 999
    with pytest.raises(hpcosmo.UserError, match="upgrade hpcosmo"):
        hpcosmo.open_dataset(tmp_path / "dataset.h5")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)
def test_a_stored_suite_resumes_with_the_same_cubes(folder, tmp_path):
    path = shutil.copy(folder / "dataset.h5", tmp_path)
    with h5py.File(path, "r+") as file:
        file["done"][2] = file["density"][2] = 0
    found = hpcosmo.simulate_suite(folder / "config.toml", path)
    np.testing.assert_allclose(
        found.density, hpcosmo.open_dataset(folder / "dataset.h5").density, atol=2e-3
    )


def test_a_ridge_hybrid_is_kept_until_it_is_deleted(tmp_path):
    copy = shutil.copytree(FOLDERS[1], tmp_path / "run")
    stored = json.loads((FOLDERS[1] / "metrics.json").read_text())["estimators"]
    resumed = hpcosmo.train(copy / "dataset.h5", copy)
    for name, scores in stored.items():
        assert resumed.scores[name]["sigma_8"] == pytest.approx(scores["sigma_8"], rel=1e-2)
    cube = hpcosmo.open_dataset(copy / "dataset.h5").cube(0)
    resumed.model.save(tmp_path / "again.npz")
    ridge = hpcosmo.load_model(tmp_path / "again.npz").predict_cube(cube)
    assert ridge == resumed.model.predict_cube(cube)
    (copy / "models/hybrid.npz").unlink()
    anew = hpcosmo.train(copy / "dataset.h5", copy).model.predict_cube(cube)
    assert anew["sigma_8"].keys() - ridge["sigma_8"].keys() >= {"prior", "held", "chi_squared"}
