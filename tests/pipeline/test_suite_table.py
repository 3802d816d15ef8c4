"""Suites from tables of cosmologies, and from wide priors."""

import numpy as np
import pytest

from hpcosmo import Cosmology, UserError
from hpcosmo.api.suites import simulate_suite
from hpcosmo.cosmology.boltzmann import CambRun
from hpcosmo.dataset.reader import Dataset
from hpcosmo.parallel.world import load_mpi
from hpcosmo.pipeline.config import load_config
from hpcosmo.pipeline.cost import plan_run
from hpcosmo.pipeline.simulate import Suite
from hpcosmo.pipeline.suite_cosmologies import SuiteCosmologies

SMALL = {"box_size": 200, "particles": 8, "steps": 2, "vary_solver": False, "covariance_runs": 0}
CONFIG = {"suite": SMALL | {"simulations": 7}, "binning": {"grid": 8}, "prior": {"h": 0.6711}}
TABLE = "#Omega_m Omega_b n_s sigma_8 w\n0.3175 0.049 0.9624 0.834 -1\n0.2 0.04 1.1 0.7 -0.8\n"


def cosmologies(tmp_path, text, **suite):
    (tmp_path / "table.txt").write_text(text)
    config = load_config({"suite": SMALL | {"params": tmp_path / "table.txt"} | suite})
    found = SuiteCosmologies(config.suite, config.prior)
    return [draw.cosmology for draw in found.draws]


def test_a_tables_rows_are_run_and_resumed_only_while_they_stay(tmp_path):
    table, output = tmp_path / "table.txt", tmp_path / "dataset.h5"
    table.write_text(TABLE)
    config = CONFIG | {"checks": {"more": {"simulations": 3}}}
    labels = simulate_suite(config, output, params=table, checks=tmp_path).parameters
    assert labels["omega_m"].tolist() == [0.3175, 0.2]
    assert labels["sigma_8"].tolist() == [0.834, 0.7]
    assert labels["w_0"].tolist() == [-1, -0.8]
    assert labels["h"].tolist() == [0.6711, 0.6711]
    assert labels["ln_1e10_a_s"][0] == pytest.approx(np.log(21.3), abs=5e-3)  # Quijote's
    assert set(Dataset(tmp_path / "more.h5").parameters["omega_m"]) == {0.3175, 0.2}

    moved = table.rename(tmp_path / "moved.txt")
    assert simulate_suite(CONFIG, output, params=moved).done.all()
    moved.write_text(TABLE.replace("0.7 ", "0.71 "))
    with pytest.raises(UserError, match="table_digest"):
        simulate_suite(CONFIG, output, params=moved)


def test_a_derived_sigma_8_is_stored_exactly(tmp_path):
    changes = {"suite.simulations": 1, "prior.n_s": [0.9, 1.0]}
    labels = simulate_suite(CONFIG, tmp_path / "dataset.h5", overrides=changes).parameters
    given = {name: labels[name][0] for name in labels.keys() - {"sigma_8", "redshift"}}
    assert labels["sigma_8"][0] == pytest.approx(Cosmology.from_a_s(**given).sigma_8, rel=1e-9)


def test_a_table_in_a_config_lies_beside_it_and_brings_its_count(tmp_path):
    (tmp_path / "table.txt").write_text(TABLE)
    (tmp_path / "run.toml").write_text('preset = "demo"\n[suite]\nparams = "table.txt"\n')
    assert load_config(tmp_path / "run.toml").suite.simulations == 2
    changes = ["suite.simulations=1", f"suite.params={tmp_path}/table.txt"]
    assert load_config("demo", changes).suite.simulations == 1
    with pytest.raises(UserError, match="has 2 rows"):
        cosmologies(tmp_path, TABLE, simulations=3)


def test_quijotes_hypercube_starts_and_plans_without_camb(data, monkeypatch):
    monkeypatch.delattr(CambRun, "compute")
    table = data / "tables/quijote_latin_hypercube_params.txt"
    config = load_config({"suite": SMALL | {"params": table}})
    labels = Suite(config, load_mpi().COMM_SELF).blueprint().parameters
    names = "omega_m", "omega_b", "h", "n_s", "sigma_8"
    np.testing.assert_array_equal(np.transpose([labels[name] for name in names]), np.loadtxt(table))
    narrow = load_config({"suite": SMALL | {"simulations": 2000}})
    seconds = [plan_run(one, 1, 1)["simulate"]["seconds"] for one in (config, narrow)]
    assert 30 < seconds[0] - seconds[1] < 500


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Omega_m Omega_k\n0.3 0\n0.3 0.1\n", "line 3: has curvature"),
        ("Omega_m Omega_Lambda\n0.3 0.6\n", "curvature"),
        ("Omega_m alpha_s\n0.3 0\n0.3 0.02\n", "line 3: the simulations cannot follow its alpha_s"),
        ("Omega_m f_R0\n0.3 -1e-5\n", "cannot follow its f_R0"),
        ("Omega_m z\n0.3 0.5\n", "redshift 0.5"),
        ("sigma_8 ombh2\n0.8 0.022\n", "turns it into omega_b"),
        ("Omega_m Omega_b\n0.3 0.05\n0.04 0.05\n", "line 3: omega_b .* must be below"),
        ("x y\n0.3 0.8\n", "no cosmological parameter"),
    ],
)
def test_columns_are_used_or_refused(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        cosmologies(tmp_path, text)


def test_amplitudes_that_disagree_are_refused(tmp_path):
    table = tmp_path / "table.txt"
    table.write_text("Omega_m Omega_b n_s sigma_8 A_s\n0.3175 0.049 0.9624 0.9 2.13e-9\n")
    with pytest.raises(UserError, match=r"its A_s gives 0\.83"):
        simulate_suite(CONFIG, tmp_path / "dataset.h5", params=table)


def test_published_tables(data, tmp_path):
    camels = (data / "tables/CosmoAstroSeed_IllustrisTNG_L25n256_LH.txt").read_text()
    feedback = ["A_SN1", "A_AGN1", "A_SN2", "A_AGN2", "seed"]
    with pytest.raises(UserError, match="A_SN1, A_AGN1"):
        cosmologies(tmp_path, camels)
    (first,) = cosmologies(tmp_path, camels, ignore_columns=feedback, simulations=1)
    assert (first.omega_m, first.sigma_8) == (0.309, 0.979)

    abacus = (data / "tables/abacussummit_cosmologies.csv").read_text()
    ignored = ["alpha_s", "N_ur", "N_ncdm"]
    third = cosmologies(tmp_path, abacus, ignore_columns=ignored)[2]
    assert (third.w_0, third.w_a) == (-0.7, -0.5)
    assert third.m_nu == pytest.approx(0.06, rel=1e-3)
