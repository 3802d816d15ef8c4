"""A result is reused only for the same contents, and nothing else is ever replaced."""

import json
import os
import shutil

import h5py
import numpy as np
import pytest

import hpcosmo
from hpcosmo import UserError
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.statistics.summaries import summarise

WIDTHS = np.linspace(0.4, 1.0, 12)
QUICK = {"estimators": ["summaries"], "overrides": {"training.targets": ["width"]}}


def save_grid(number, seed=0):
    field = np.random.default_rng([seed, number]).normal(size=(8, 8, 8))
    np.save(f"g_{number}.npy", np.exp(WIDTHS[number] * field))


def preprocess():
    reading = hpcosmo.ReadOptions(box_size=100, scheme="cic")
    return hpcosmo.preprocess("g_*.npy", "d.h5", params={"width": WIDTHS}, reading=reading)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Twelve grids, their dataset d.h5, and a run on it."""
    monkeypatch.chdir(tmp_path)
    for number in range(12):
        save_grid(number)
    hpcosmo.train(preprocess(), "run", **QUICK)
    return tmp_path


def test_a_changed_input_is_binned_again_and_its_models_are_refused(folder):
    before = (folder / "g_3.npy").stat()
    save_grid(3, seed=1)
    os.utime("g_3.npy", ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` would
    dataset, grid = preprocess(), np.load("g_3.npy")
    np.testing.assert_allclose(dataset.density[3], grid / grid.mean(), rtol=1e-6)
    with h5py.File("d.h5") as file:
        np.testing.assert_array_equal(file["summaries"][3], summarise(dataset.density[3]))
    with pytest.raises(UserError, match="trained on other cubes"):
        hpcosmo.train("d.h5", "run", **QUICK)
    with pytest.raises(UserError, match="trained on other cubes"):
        hpcosmo.write_report("run")


def test_inputs_that_were_only_copied_keep_their_models(folder):
    saved = (folder / "run/models/summaries.npz").stat().st_mtime_ns
    save_grid(3)
    hpcosmo.train(preprocess(), "run", **QUICK)
    assert (folder / "run/models/summaries.npz").stat().st_mtime_ns == saved


@pytest.mark.parametrize("array", ["width", "density"])
def test_a_dataset_edited_by_hand_is_another_dataset(folder, array):
    with h5py.File("d.h5", "r+") as file:
        file[array][5] = file[array][5] ** 2
    dataset = hpcosmo.open_dataset("d.h5")
    np.testing.assert_array_equal(dataset.summaries[5], summarise(dataset.density[5]))
    with pytest.raises(UserError, match="trained on other cubes or labels"):
        hpcosmo.train(dataset, "run", **QUICK)


def test_scores_follow_a_replaced_model(folder):
    model = hpcosmo.load_model("run", "prior_mean")
    model.state["mean"] *= 100
    model.save("run/models/prior_mean.npz")
    assert hpcosmo.train("d.h5", "run").scores["prior_mean"]["width"]["bias"] > 50


@pytest.mark.parametrize("damage", ["", '{"key": 1', "[]", "\0" * 50])
def test_damaged_predictions_are_made_again(folder, damage):
    path = folder / "run/predictions/summaries.json"
    whole = path.read_text()
    path.write_text(damage)
    hpcosmo.train("d.h5", "run")
    assert path.read_text() == whole


@pytest.mark.parametrize(
    "name",
    ["metrics.json", "report.html", "config.toml", "predictions/summaries.json", "dataset.h5"],
)
def test_a_users_file_in_the_run_folder_is_kept(folder, name):
    (path := folder / "mine" / name).parent.mkdir(parents=True)
    path.write_text('{"mine": 1}')
    with pytest.raises(UserError, match=name):
        hpcosmo.train("d.h5", "mine", **QUICK)
    assert path.read_text() == '{"mine": 1}'


def test_runs_of_one_name_both_stand_beside(folder):
    for parent in "xy":
        hpcosmo.train("d.h5", f"{parent}/run", **QUICK)
    for other in ("x/run", "y/run", "x/run"):
        RunFolder(folder / "run").add_beside(folder / other)
    assert sorted(path.resolve().parent.name for path in folder.glob("run/beside/*")) == ["x", "y"]


def test_samples_replace_only_those_of_the_same_snapshot(folder):
    def predict(name, root):
        reading = hpcosmo.ReadOptions(box_size=100, scheme="cic")
        return hpcosmo.predict(name, "run", samples=root, reading=reading)

    for name in ("chain.txt", "chain.paramnames"):
        (folder / name).write_text("1 2 3")
    predict("g_5.npy", "ours")
    predict("g_5.npy", "ours")
    for name, root in [("g_5.npy", "chain"), ("g_6.npy", "ours")]:
        with pytest.raises(UserError, match="would be overwritten"):
            predict(name, root)
    assert (folder / "chain.txt").read_text() == "1 2 3"


def test_a_model_is_not_saved_over_another_file(folder):
    with pytest.raises(UserError, match="no model of the same dataset"):
        hpcosmo.load_model("run").save("g_0.npy")


def test_a_setting_that_was_added_later_stops_nothing(tiny_config, tiny_run, tmp_path):
    """As if `invert_phases` and `learning_rate` had not existed when these files were written."""
    copy = shutil.copytree(tiny_run, tmp_path / "copy")
    with h5py.File(copy / "dataset.h5", "r+") as file:
        recipe = json.loads(file.attrs["recipe"])
        del recipe["suite"]["invert_phases"]
        file.attrs["recipe"] = json.dumps(recipe)
    hpcosmo.simulate_suite(tiny_config, copy / "dataset.h5")
    model = hpcosmo.load_model(copy, "convnet")
    del model.description.recipe["convnet"]["learning_rate"]
    model.save(copy / "models/convnet.npz")
    assert "convnet" in hpcosmo.train(copy / "dataset.h5", copy, score=False).models
