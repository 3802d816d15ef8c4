"""The whole job, through the commands."""

import base64
import json
import re
import shutil

import h5py
import numpy as np
import pytest

import hpcosmo as api
from tests.support import assert_same_dataset, assert_same_weights, hpcosmo, refusal, settings


@pytest.fixture
def copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_do_not_change_the_results(tiny_config, tiny_run, tmp_path, ranks):
    folder = tmp_path / "a: b"
    hpcosmo("run", tiny_config, "-o", folder, ranks=ranks)
    assert_same_dataset(folder / "dataset.h5", tiny_run / "dataset.h5")
    assert_same_weights(folder / "models/convnet.npz", tiny_run / "models/convnet.npz")


def test_more_ranks_than_samples_in_a_batch(tiny_run, tmp_path):
    options = ["--estimator=convnet", "--set=convnet.batch_size=2", "--set=convnet.epochs=0.5"]
    for ranks in (1, 3):
        hpcosmo(
            "train", tiny_run / "dataset.h5", "-o", tmp_path / f"{ranks}", *options, ranks=ranks
        )
    assert_same_weights(tmp_path / "3/models/convnet.npz", tmp_path / "1/models/convnet.npz")


def test_dataset_holds_what_its_snapshots_give(tiny_run):
    dataset = api.open_dataset(tiny_run / "dataset.h5")
    snapshot = api.open_snapshot(tiny_run / "snaps/snapshot_0007.hdf5")
    assert snapshot.omega_m == dataset.parameters["omega_m"][7]
    np.testing.assert_allclose(dataset.density[7], api.paint(snapshot.positions, 128, 16), 1e-5)
    assert (dataset.solvers[2], dataset.particles[3]) == ("p3m", 24**3)
    text = hpcosmo("power", snapshot.path, "--mesh", 16).stdout
    expected = [dataset.k, dataset.power[7], dataset.modes]
    np.testing.assert_allclose(np.loadtxt(text.splitlines()).T, expected, rtol=1e-6)


def test_prediction_from_a_snapshot_repeats_the_test_score(tiny_run):
    stored = json.loads((tiny_run / "predictions/convnet.json").read_text())
    (cube,) = stored["cubes"]
    snapshots = [tiny_run / f"snaps/snapshot_{index:04}.hdf5" for index in (cube, (cube + 1) % 11)]
    output = hpcosmo("predict", tiny_run, *snapshots, "--estimator", "convnet", "--json", ranks=2)
    same, other = json.loads(output.stdout)
    assert [entry["value"] for entry in same.values()] == pytest.approx(stored["values"][0])
    assert same != other
    score = json.loads((tiny_run / "metrics.json").read_text())["estimators"]["convnet"]["sigma_8"]
    miss = same["sigma_8"]["value"] / stored["truth"][0][1] - 1
    assert (score["bias"], score["mean_relative_error"]) == pytest.approx((miss, abs(miss)), 1e-4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"box_size": 50}, "box size"),
        ({"particles": 14}, "particle count"),
        ({"redshift": 1}, "redshift"),
    ],
)
def test_a_model_refuses_unlike_snapshots(tiny_run, tmp_path, change, cause):
    from hpcosmo.snapshots.gadget_hdf5 import write

    options = {"box_size": 128, "particles": 16, "steps": 1} | change
    write(tmp_path / "s.hdf5", api.simulate(api.Cosmology(omega_m=0.3, sigma_8=0.8), **options), {})
    with pytest.raises(api.UserError, match=f"its {cause}"):
        api.load_model(tiny_run).predict(tmp_path / "s.hdf5")


def test_report_is_self_contained_and_escaped(tiny_run):
    page = (tiny_run / "report.html").read_text()
    sources = re.findall(r'(?:src|href)="(.{15})', page)
    assert sources == ["data:image/png;", "data:applicatio"] * 11
    saved = re.findall(r'application/pdf;base64,([^"]+)" download="([^"]+)"', page)
    files = {path.name: path.read_bytes() for path in (tiny_run / "figures").iterdir()}
    assert {name: base64.b64decode(content) for content, name in saved} == files
    assert "<h1>tiny &lt;b&gt; run</h1>" in page
    metrics = json.loads((tiny_run / "metrics.json").read_text())["estimators"]
    assert list(metrics) == ["prior_mean", "likelihood", "spectrum_ridge", "convnet", "hybrid"]
    assert f"{metrics['likelihood']['sigma_8']['mean_relative_error']:.2%}" in page


def test_checks_set_two_recipes_side_by_side(tiny_config, copy, tmp_path):
    checks = settings(
        "checks.finer.solver=p3m", "checks.finer.steps=12", "checks.finer.simulations=3"
    )
    checks += settings("checks.large.box_size=256", "checks.large.simulations=1")
    plain = settings("suite.vary_solver=false", "training.estimators=['likelihood']")
    log = hpcosmo("run", tiny_config, "-o", tmp_path / "plain", *checks, *plain).stderr
    assert "not scoring prior_mean" in log  # the large box has other voxels
    table = hpcosmo("report", tmp_path / "plain", "--beside", copy).stdout
    assert "copy: hybrid" in table.split("3 finer cubes")[1]
    scores = json.loads((tmp_path / "plain/metrics.json").read_text())["checks"]["finer"]
    check, model = api.open_dataset(tmp_path / "plain/checks/finer.h5"), api.load_model(copy)
    found = [model.predict_cube(check.cube(n))["sigma_8"]["value"] for n in range(3)]
    bias = np.mean(found / check.parameters["sigma_8"] - 1)
    assert scores["estimators"]["copy: hybrid"]["sigma_8"]["bias"] == pytest.approx(bias, 1e-3)
    assert not np.isin(
        check.parameters["sigma_8"], api.open_dataset(copy / "dataset.h5").parameters["sigma_8"]
    ).any()
    assert "copy: hybrid" in (tmp_path / "plain/report.html").read_text()


def test_unfinished_dataset_is_completed_and_never_trained_on(tiny_config, tiny_run, copy):
    path = copy / "dataset.h5"
    with h5py.File(path, "r+") as file:
        file["done"][3] = file["density"][3] = file["fiducial/done"][1] = 0
    assert "2 cubes missing" in refusal("train", path, "-o", copy / "more")
    assert "simulate dataset: 2/2" in hpcosmo("simulate", tiny_config, "-o", path, ranks=3).stderr
    assert_same_dataset(path, tiny_run / "dataset.h5")


@pytest.mark.parametrize("change", ["suite.steps=4", "convnet.epochs=5", "training.seed=9"])
def test_changed_settings_overwrite_nothing(tiny_config, copy, change):
    before = contents(copy)
    message = refusal("run", tiny_config, "-o", copy, "--set", change, ranks=2)
    assert f"{change.split('=')[0]} was" in message
    assert contents(copy) == before


def test_estimators_can_be_added_to_a_folder(tiny_run, tmp_path):
    dataset = tiny_run / "dataset.h5"
    hpcosmo("train", dataset, "-o", tmp_path, "--estimator", "prior_mean")
    hpcosmo("train", dataset, "-o", tmp_path, "--estimator", "likelihood")
    assert "likelihood" in hpcosmo("report", tmp_path).stdout
    assert_same_weights(tmp_path / "models/likelihood.npz", tiny_run / "models/likelihood.npz")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("training.estimators=['paper']", "grid of at least 64"),
        ("training.targets=['h']", "does not vary"),
        ("suite.simulations=4", "too few"),
    ],
)
def test_an_untrainable_run_is_refused_before_simulating(tiny_config, tmp_path, change, cause):
    assert cause in refusal("run", tiny_config, "-o", tmp_path, "--set", change)
    assert not contents(tmp_path)


def test_files_of_another_kind_are_kept(tiny_config, copy):
    before, snapshot = contents(copy), copy / "snaps/snapshot_0000.hdf5"
    assert "not an hpcosmo dataset" in refusal("simulate", tiny_config, "-o", snapshot)
    assert "snapshot itself" in refusal("power", snapshot, "-o", snapshot)
    assert "name the snapshots" in refusal("predict", copy)
    assert contents(copy) == before
    own = shutil.copy(tiny_config, copy / "snaps/config.toml")
    assert "would be overwritten" in refusal("run", own, "-o", copy / "snaps")
    assert own.read_text() == tiny_config.read_text()
