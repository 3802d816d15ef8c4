import json
from dataclasses import replace

import numpy as np
import pytest

import hpcosmo as api
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo, refusal

OWN = {"solver": "cola", "steps": 5, "own_solver": True}


def assert_covers(prediction, cosmology, largest_error):
    for name, found in prediction.items():
        truth = getattr(cosmology, name)
        assert abs(found["value"] - truth) < 3 * found["error"] < 3 * largest_error * truth


@pytest.fixture(scope="module")
def universe():
    return api.simulate(api.Cosmology(omega_m=0.27, sigma_8=0.9), 96, 48, seed=0, steps=5)


def test_refines_the_shipped_estimate_and_resumes_on_other_ranks(universe, tmp_path):
    write(tmp_path / "seen.hdf5", universe, {})
    arguments = "search", "seen.hdf5", "--solver=cola", "--set=steps=5", "--own-solver", "--json"
    begun = json.loads(hpcosmo(*arguments, "--simulations=2", cwd=tmp_path).stdout)
    record = json.loads(hpcosmo(*arguments, cwd=tmp_path, ranks=2).stdout)
    assert record["runs"][:2] == begun["runs"]
    assert record["best"] == pytest.approx(api.search(universe, **OWN).best, rel=1e-3)
    assert len(record["simulations"]) == 8
    assert_covers(record["prediction"], universe.cosmology, 0.2)
    shipped = api.load_model().predict(universe)
    assert record["prediction"]["omega_m"]["error"] < shipped["omega_m"]["error"]
    assert "seed was 0" in refusal(*arguments, "--seed=1", cwd=tmp_path)


def test_reaches_beyond_the_shipped_range_from_a_poor_start():
    cosmology = api.Cosmology(omega_m=0.55, sigma_8=1.1, w_0=-0.7, h=0.6)
    seen = api.simulate(cosmology, 144, 48, steps=5, redshift=2.5)
    found = api.search(seen, start=(0.4, 0.9), omega_m=(0.35, 0.7), simulations=12, **OWN)
    assert_covers(found.prediction, cosmology, 0.12)
    assert found.held_fixed["w_0"] == -0.7


def test_marginalises_what_is_unknown(universe):
    found = api.search(universe.positions, 96, redshift=0, h=0.7, simulations=4, **OWN)
    assert list(found.prediction["omega_m"]["marginalised"]) == ["omega_b", "n_s"]
    assert_covers(found.prediction, universe.cosmology, 0.4)


def test_takes_a_ready_made_grid(universe, tmp_path):
    np.save(tmp_path / "grid.npy", api.paint(universe.positions, 96, 48))
    stated = {"redshift": 0, "omega_b": 0.049, "h": 0.7}
    grid = api.open_snapshot(tmp_path / "grid.npy", box_size=96, scheme="cic")
    found = api.search(grid, simulations=4, **stated, **OWN)
    assert_covers(found.prediction, universe.cosmology, 0.45)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give --redshift"),
        ({"redshift": 0, "omega_k": 0.1}, "curvature"),
        ({"redshift": 0, "h": 0.7, "w_0": -0.8}, "needs --omega-b, --n-s"),
        ({"redshift": 0, "particles": 16}, "32³ particles or more"),
        ({"redshift": 0, "particles": 32, "own_solver": True}, "not its own"),
        ({"redshift": 0, "settings": {"redshift": 1}}, "sets redshift itself"),
        ({"redshift": 0, "settings": {"step": 1}}, "did you mean 'steps'"),
    ],
)
def test_refuses_before_any_run(universe, options, cause):
    with pytest.raises(api.UserError, match=cause):
        api.search(universe.positions, 96, **options)


def test_replaces_only_its_own_record(universe, tmp_path):
    path = tmp_path / "record.json"
    found = api.search(universe, output=path, simulations=3, **OWN)
    mirrored = replace(universe, positions=96 - universe.positions)  # with the same summaries
    with pytest.raises(api.UserError, match="another snapshot"):
        api.search(mirrored, output=path, **OWN)
    assert json.loads(path.read_text()) == found.record
    earlier = json.dumps(found.record | {"format_version": 2})
    for text, cause in [(earlier, "earlier kind of search"), ("notes", "no record")]:
        path.write_text(text)
        with pytest.raises(api.UserError, match=cause):
            api.search(universe, output=path, **OWN)
        assert path.read_text() == text
