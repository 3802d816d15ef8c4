import json

import pytest

from hpcosmo import Cosmology, simulate
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo, refusal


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
