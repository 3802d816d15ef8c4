from dataclasses import replace

import numpy as np
import pytest

from hpcosmo import Cosmology, UserError
from hpcosmo.cosmology.boltzmann import CambRun
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable


def test_linear_power_integrates_to_sigma_8(cosmology):
    k = np.geomspace(1e-4, 100, 20000)
    x = 8 * k
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    variance = np.trapezoid(k**2 * cosmology.linear_power(k) * window**2, k) / (2 * np.pi**2)
    assert np.sqrt(variance) == pytest.approx(0.834, rel=1e-3)


def test_amplitude_converts_both_ways(cosmology):
    published = np.log(21.3)  # Quijote's fiducial A_s
    assert cosmology.ln_1e10_a_s == pytest.approx(published, abs=5e-3)
    shape = {name: value for name, value in vars(cosmology).items() if name != "sigma_8"}
    brighter = Cosmology.from_a_s(cosmology.ln_1e10_a_s + np.log(4), **shape)
    assert brighter.sigma_8 == pytest.approx(2 * 0.834)


@pytest.mark.parametrize("redshift", [0.0, 1.0])
def test_against_stored_linear_and_emulated_spectra(data, cosmology, redshift):
    table = np.loadtxt(data / f"spectra/quijote_fiducial_z{redshift}.txt")
    k, linear, emulated, _ = table[table[:, 0] < 1].T
    np.testing.assert_allclose(cosmology.linear_power(k, redshift), linear, rtol=3e-3)
    np.testing.assert_allclose(cosmology.nonlinear_power(k, redshift), emulated, rtol=0.06)
    hmcode = cosmology.nonlinear_power(k, redshift, "hmcode")
    np.testing.assert_allclose(hmcode, emulated, rtol=0.035)


@pytest.mark.parametrize("theory", ["linear", "halofit"])
def test_interpolation_matches_a_direct_run(theory):
    k = np.geomspace(0.005, 3, 300)
    table = SpectrumTable(FixedParameters(), (0.25, 0.35), (0.7, 1.0), theory)
    cosmology = Cosmology(omega_m=0.262, sigma_8=0.93, omega_b=0.157 * 0.262)
    direct = cosmology.nonlinear_power(k, theory=theory)
    np.testing.assert_allclose(table.power(k, 0.262, 0.93), direct, rtol=2e-3)


def test_camb_runs_once_for_all_amplitudes(cosmology, monkeypatch):
    today = cosmology.linear_power(0.1)
    monkeypatch.delattr(CambRun, "compute")
    assert replace(cosmology, sigma_8=0.417).linear_power(0.1) == pytest.approx(today / 4)


@pytest.mark.parametrize("change", [{"h": 70}, {"omega_b": 0.4}, {"sigma_8": float("nan")}])
def test_unphysical_parameters_are_refused(cosmology, change):
    with pytest.raises(UserError, match=next(iter(change))):
        replace(cosmology, **change)
