import json
from dataclasses import replace

import numpy as np
import pytest

from hpcosmo import UserError
from hpcosmo.api import spectra
from hpcosmo.estimators.likelihood import covariance
from hpcosmo.estimators.likelihood.bands import Bands
from hpcosmo.statistics.shells import Shells, Spectrum
from tests.support import hpcosmo

FIXED = {"h": 0.6711, "n_s": 0.9624, "omega_b": 0.049}
SHELLS = Shells(79)


@pytest.fixture(scope="module")
def columns(cosmology):
    """k, P and modes of a noiseless 1 Gpc/h box."""
    theory = cosmology.nonlinear_power(SHELLS.lengths * 2 * np.pi / 1000, theory="hmcode")
    return np.column_stack([SHELLS.mean_k(1000), SHELLS.average(theory), SHELLS.modes])


def fit(tmp_path, columns, box_size=1000, header=""):
    np.savetxt(tmp_path / "pk.txt", columns, header=header)
    return spectra.fit(tmp_path / "pk.txt", box_size=box_size, theory="hmcode", **FIXED)


@pytest.mark.parametrize(
    "form",
    [lambda c: c, lambda c: c[:, :2], lambda c: c * [1, 1, 2], lambda c: c[2:, :2]],
    ids=["full", "no modes", "both half-spaces", "other bins"],
)
def test_recovers_the_parameters_of_its_theory(tmp_path, columns, form):
    found = fit(tmp_path, form(columns))
    assert found["omega_m"]["value"] == pytest.approx(0.3175, rel=8e-3)
    assert found["sigma_8"]["value"] == pytest.approx(0.834, rel=3e-3)
    assert 0.003 < found["omega_m"]["error"] < 0.02


def test_arrays_a_spectrum_and_a_file_in_other_units_agree(tmp_path, columns, caplog):
    k, power, modes = columns.T
    expected = spectra.fit(k, power, 1000, theory="hmcode", **FIXED)
    assert "assumed: " in caplog.text
    assert "own with --redshift" in caplog.text
    measured = Spectrum(k, power, modes, 0.0, 1000, FIXED | {"redshift": 0})
    assert spectra.fit(measured, theory="hmcode") == expected
    header = "Om = 0.1, sigma8 = 1.2\nk[1/Mpc] P[Mpc^3] modes"  # which a fit must not heed
    found = fit(tmp_path, columns * [0.6711, 0.6711**-3, 1], header=header)
    assert found["omega_m"]["value"] == pytest.approx(expected["omega_m"]["value"], rel=1e-4)
    assert found["sigma_8"]["value"] == pytest.approx(expected["sigma_8"]["value"], rel=1e-4)


def test_a_boltzmann_table_counts_from_the_fundamental(cosmology):
    k = np.geomspace(1e-4, 1, 460)
    power = cosmology.nonlinear_power(k, theory="hmcode")
    found = spectra.fit(k, power, 500, theory="hmcode", **FIXED)
    assert found["omega_m"]["value"] == pytest.approx(0.3175, rel=3e-3)
    assert found["sigma_8"]["value"] == pytest.approx(0.834, rel=2e-3)


def test_dark_energy_neutrinos_and_redshift(cosmology, monkeypatch):
    """Within narrow bounds, which need few CAMB runs."""
    monkeypatch.setattr("hpcosmo.pipeline.fit.OMEGA_M_BOUNDS", (0.3, 0.34))
    beyond = {"w_0": -0.8, "w_a": -0.3, "m_nu": 0.4}
    k = SHELLS.lengths * 2 * np.pi / 1000
    power = SHELLS.average(replace(cosmology, **beyond).linear_power(k, 1.0, "cold"))
    known = FIXED | beyond | {"redshift": 1.0}
    measured = Spectrum(SHELLS.mean_k(1000), power, SHELLS.modes, 0.0, 1000, known, "cold")
    found = spectra.fit(measured, theory="linear")
    assert found["omega_m"]["value"] == pytest.approx(0.3175, rel=5e-3)
    assert found["sigma_8"]["value"] == pytest.approx(0.834, rel=2e-3)


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"matter": "halos"}, {}, "is a spectrum of halos"),
        ({"matter": "cold"}, {"matter": "total"}, "leave out --matter"),
        ({"parameters": {"omega_k": 0.05}}, {}, "curvature"),
        ({"parameters": {"h": 0.6}}, {"h": 0.7}, "has h = 0.6"),
        ({}, {"sigma_8": 0.8}, "what the fit finds"),
        ({}, {"ns": 0.9}, "did you mean 'n_s'"),
        ({}, {"power": 1000}, "box_size="),
        ({"power": [1, 2]}, {}, "of one length"),
    ],
)
def test_what_a_fit_cannot_use_is_refused(columns, changes, options, cause):
    with pytest.raises(UserError, match=cause):
        spectra.fit(replace(Spectrum(*columns.T, 0.0, 1000), **changes), **options)


def test_says_when_it_hits_a_bound(tmp_path, columns):
    assert fit(tmp_path, columns * [1, 0.05, 1])["sigma_8"]["at_bound"]


def test_a_wrong_box_is_refused(tmp_path, columns):
    with pytest.raises(UserError, match="check --box-size"):
        fit(tmp_path, columns, box_size=500)
    with pytest.raises(UserError, match="header has box_size = 1000"):
        fit(tmp_path, columns, box_size=900, header="box_size = 1000")
    with pytest.raises(UserError, match="too few"):
        fit(tmp_path, columns[:, :2] * [100, 1], box_size=10)


@pytest.mark.parametrize("row", range(2))
def test_quijote_through_the_command(data, tmp_path, row):
    quijote = np.load(data / "spectra/quijote_latin_hypercube.npz")
    omega_m, omega_b, h, n_s, sigma_8 = quijote["params"][row]
    np.savetxt(tmp_path / "pk.txt", np.column_stack([quijote["k"], quijote["power"][row]]))
    options = ["--box-size", 1000, "--omega-b", omega_b, "--h", h, "--n-s", n_s, "--json"]
    found = json.loads(hpcosmo("fit", tmp_path / "pk.txt", *options).stdout)
    for name, truth in {"omega_m": omega_m, "sigma_8": sigma_8}.items():
        assert abs(found[name]["value"] - truth) < 3 * found[name]["error"] < 0.15 * truth


@pytest.mark.parametrize("redshift", [0.0, 1.0])
def test_the_simulated_spectrum_reads_euclid_emulator(data, redshift):
    k, _, power, _ = np.loadtxt(data / f"spectra/quijote_fiducial_z{redshift}.txt").T
    found = spectra.fit(k, power, 1000, redshift=redshift, theory="simulated", **FIXED)
    assert found["omega_m"]["value"] == pytest.approx(0.3175, rel=0.02)
    assert found["sigma_8"]["value"] == pytest.approx(0.834, rel=0.006)


def test_the_simulated_spectrum_marginalises_what_is_not_stated(columns):
    known, unknown = (
        spectra.fit(*columns.T[:2], 1000, **one)["omega_m"]
        for one in (FIXED, {"omega_b": 0.049, "n_s": 0.9624})
    )
    assert list(unknown["marginalised"]) == ["h"]
    assert 1.5 * known["error"] < unknown["error"] < 0.05
    assert unknown["value"] == pytest.approx(0.3175, abs=2 * unknown["error"])


def test_hmcode_takes_over_outside_the_simulated_range(columns, cosmology):
    k, power = (
        columns[:, 0],
        replace(cosmology, sigma_8=1.08).nonlinear_power(columns[:, 0], theory="hmcode"),
    )
    assert spectra.fit(k, power, 1000, **FIXED)["sigma_8"]["value"] == pytest.approx(1.08, rel=0.01)
    with pytest.raises(UserError, match="outside the range"):
        spectra.fit(k, power, 1000, theory="simulated", **FIXED)
    with pytest.raises(UserError, match=r"its w_0 is -0\.8"):
        spectra.fit(k, power, 1000, theory="simulated", w_0=-0.8)


def test_simulated_covariance_approaches_the_true_one():
    bands = Bands(SHELLS.mean_k(1000), SHELLS.modes, 1000, 0.5, 6)
    rng = np.random.default_rng(0)
    runs = rng.gamma(SHELLS.modes, 1 / SHELLS.modes, (4000, 79))
    runs *= np.exp(0.05 * rng.standard_normal((4000, 1)))
    expected = np.diag(1 / bands.modes) + 0.05**2
    found = covariance.simulated_variance(bands, 1000, runs)
    np.testing.assert_allclose(np.diag(found), np.diag(expected), rtol=0.12)
    assert np.linalg.eigvalsh(covariance.simulated_variance(bands, 1000, runs[:5])).min() > 0
