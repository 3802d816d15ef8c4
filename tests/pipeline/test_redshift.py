"""The second experiment, through the commands."""

import json

import numpy as np
import pytest

import hpcosmo as api
from hpcosmo.sets import CosineProjection
from tests.support import hpcosmo, refusal, settings

SMALL = settings(
    *("suite.simulations=10", "suite.particles=24", "suite.box_size=60", "suite.steps=6"),
    *("suite.ages=[1, 2, 3, 5, 8, 13]", "training.validation_fraction=0.4"),
    *("checks.between-epochs.ages=[1.5, 4]", "checks.between-epochs.simulations=2"),
    *("binning.grid=16", "binning.sets=4", "binning.basis_radius=4", "double_basis.features=300"),
    *("convnet.sub_cube=8", "convnet.width=4", "convnet.epochs=24"),
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("redshift")
    snapshots = "--snapshots", folder / "snaps"
    hpcosmo("simulate", "redshift-demo", "-o", folder / "dataset.h5", *snapshots, *SMALL)
    hpcosmo("run", "redshift-demo", "-o", folder, *SMALL, ranks=2)
    return folder


def test_both_estimators_learn_the_redshift_and_interpolate(run):
    metrics = json.loads((run / "metrics.json").read_text())
    for scores in (metrics["estimators"], metrics["checks"]["between-epochs"]["estimators"]):
        assert scores["prior_mean"]["redshift"]["mean_relative_error"] > 0.25
        for name in ("convnet", "double_basis"):
            assert scores[name]["redshift"]["mean_relative_error"] < 0.1
    page = (run / "report.html").read_text()
    assert "Figure 3" in page
    assert "Figure 4" in page


def test_stored_coefficients_are_those_of_each_sub_cube(run):
    positions = api.open_snapshot(run / "snaps/simulation_0001/snapshot_002.hdf5").positions
    inside = positions[(positions // 15 == [1, 0, 3]).all(axis=1)] % 15
    expected = CosineProjection(4, bounds=(0, 15)).fit_transform([inside])[0]
    found = api.open_dataset(run / "dataset.h5").coefficients(6 + 2)[16 + 3]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_users_snapshots_give_the_suites_cubes_and_estimates(run, tmp_path):
    path, own = tmp_path / "theirs.h5", api.open_dataset(run / "dataset.h5")
    snapshot = run / "snaps/simulation_0000/snapshot_003.hdf5"
    hpcosmo(
        "preprocess", snapshot, "--grid=16", "--sets=4", "--basis-radius=4", "-o", path, ranks=3
    )
    np.testing.assert_allclose(
        api.open_dataset(path).coefficients(0), own.coefficients(3), atol=1e-5
    )
    model = api.load_model(run, "double_basis")
    expected = model.predict_cube(own.cube(3))["redshift"]["value"]
    assert model.predict(snapshot)["redshift"]["value"] == pytest.approx(expected, rel=1e-4)


def test_a_dataset_without_sets_is_refused(tiny_run, tmp_path):
    arguments = "train", tiny_run / "dataset.h5", "-o", tmp_path, "--estimator=double_basis"
    assert "binning.sets" in refusal(*arguments)
