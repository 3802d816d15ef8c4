import json
import sys
from dataclasses import replace

import pytest

from hpcosmo import Cosmology, UserError, simulate
from hpcosmo.api.search import search
from hpcosmo.pipeline.search import SearchSettings
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo, refusal


class WithFirstSolver(SearchSettings):
    solver_version: int = 1


def test_search_finds_the_truth_and_resumes_on_other_ranks(tmp_path):
    truth = {"omega_m": 0.27, "sigma_8": 0.9}
    universe = simulate(Cosmology(**truth), 300, 32, seed=0, steps=3, fixed_amplitude=True)
    write(tmp_path / "seen.hdf5", universe, {})
    arguments = "search", "seen.hdf5", "--steps=3", "--omega-m", 0.2, 0.4, "--json"
    begun = json.loads(hpcosmo(*arguments, "--simulations=6", cwd=tmp_path).stdout)
    record = json.loads(hpcosmo(*arguments, "--simulations=12", cwd=tmp_path, ranks=2).stdout)
    assert record["simulations"][:6] == begun["simulations"]
    assert len(record["simulations"]) == 12
    assert record["best"] == pytest.approx(truth, rel=0.01)
    assert record["best_simulation"]["chi_squared"] < 0.1
    assert "seed was 0" in refusal(*arguments, "--seed=1", cwd=tmp_path)
    assert "no record" in refusal(*arguments, "-o", "seen.hdf5", cwd=tmp_path)


def test_search_holds_fixed_what_the_source_states(tmp_path):
    truth = {"omega_m": 0.3, "sigma_8": 0.8}
    cosmology = Cosmology(**truth, w_0=-0.6, h=0.6)
    universe = simulate(cosmology, 300, 16, steps=2, redshift=2, fixed_amplitude=True)
    options = {"omega_m": (0.29, 0.31), "steps": 2, "output": tmp_path / "record.json"}
    found = search(universe, simulations=7, **options)
    assert found.best == pytest.approx(truth, rel=0.005)
    assert found.held_fixed["w_0"] == -0.6

    with pytest.raises(UserError, match="redshift = 2"):
        search(universe, redshift=0, **options)
    with pytest.raises(UserError, match="curvature"):
        search(universe.positions, 300, omega_k=0.1, **options)
    stated = {name: found.held_fixed[name] for name in ("w_0", "h", "omega_b")}
    with pytest.raises(UserError, match=r"redshift was 2\.0, now 1\.0"):
        search(universe.positions, 300, redshift=1, **stated, **options)
    mirrored = replace(universe, positions=300 - universe.positions)  # with the same spectrum
    with pytest.raises(UserError, match="another snapshot"):
        search(mirrored, **options)
    assert json.loads(options["output"].read_text()) == found.record


def test_a_record_of_format_1_resumes_only_for_its_parameters(tmp_path, monkeypatch):
    positions = simulate(Cosmology(omega_m=0.3, sigma_8=0.8), 300, 16, steps=2).positions
    options = {"omega_m": (0.3, 0.3), "steps": 2, "output": tmp_path / "record.json"}
    with monkeypatch.context() as patch:  # format 1 ran the first COLA
        patch.setattr(sys.modules[search.__module__], "SearchSettings", WithFirstSolver)
        record = search(positions, 300, simulations=1, h=0.6, **options).record
    old = {key: record[key] for key in record.keys() - {"held_fixed", "digest"}}
    old |= {"format_version": 1, "search": record["search"] | {"h": 0.6}}
    options["output"].write_text(json.dumps(old))
    with pytest.raises(UserError, match="other parameters"):
        search(positions, 300, simulations=2, h=0.6, redshift=1, **options)
    resumed = search(positions, 300, simulations=2, h=0.6, **options)
    assert resumed.simulations[:1] == record["simulations"]
    assert len(resumed.simulations) == 2
