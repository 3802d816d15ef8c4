"""Dark energy and neutrinos, against CAMB called directly."""

from dataclasses import replace

import camb
import numpy as np
import pytest

from hpcosmo import Cosmology, UserError, power_spectrum, simulate, simulate_epochs
from hpcosmo.cosmology.growth import Growth

REDSHIFTS = [3.0, 1.0, 0.0]
BOTH = Cosmology(omega_m=0.3, sigma_8=0.8, w_0=-0.8, w_a=-0.7, m_nu=0.6)  # w crosses −1


def run_camb(cosmology):
    parameters = camb.set_params(
        H0=70,
        ombh2=0.049 * 0.49,
        omch2=(cosmology.omega_m - 0.049) * 0.49,
        mnu=cosmology.m_nu,
        num_massive_neutrinos=3 if cosmology.m_nu else 0,
        dark_energy_model="ppf",
        w=cosmology.w_0,
        wa=cosmology.w_a,
        ns=0.96,
        As=2e-9,
        redshifts=REDSHIFTS,
        kmax=2,
        WantCls=False,
    )
    parameters.omch2 -= parameters.omnuh2
    return camb.get_results(parameters)


@pytest.fixture(scope="module")
def reference():
    return run_camb(BOTH)


@pytest.mark.parametrize(("omega_m", "w_0", "w_a"), [(0.3, -0.7, 0), (0.4, -1.2, 0.5)])
def test_growth_and_background(omega_m, w_0, w_a):
    cosmology = Cosmology(omega_m=omega_m, sigma_8=0.8, w_0=w_0, w_a=w_a)
    results = run_camb(cosmology)
    for redshift, sigma_8 in zip(REDSHIFTS, results.get_sigma8(), strict=True):
        growth = sigma_8 / results.get_sigma8_0()
        assert cosmology.growth_factor(redshift) == pytest.approx(growth, rel=2e-3)
        hubble = results.hubble_parameter(redshift)
        assert 70 * cosmology.expansion_rate(redshift) == pytest.approx(hubble, rel=1e-3)
        assert cosmology.age(redshift) == pytest.approx(results.physical_time(redshift), rel=2e-3)


def test_neutrinos_slow_growth_by_the_known_power():
    cosmology = Cosmology(omega_m=1.0, sigma_8=0.8, h=0.5, m_nu=2.3285)  # a tenth of the matter
    exponent = (np.sqrt(1 + 24 * 0.9) - 1) / 4  # Bond, Efstathiou and Silk 1980
    first, second = Growth(cosmology).factors(0.1)
    assert first == pytest.approx(0.1**exponent, rel=1e-5)
    assert second / first**2 == pytest.approx(-2.7 / (2.7 + 4 * exponent**2), rel=1e-4)


@pytest.mark.parametrize(("matter", "field"), [("total", "delta_tot"), ("cold", "delta_nonu")])
def test_linear_spectra_with_neutrinos(reference, matter, field):
    k, scale = np.geomspace(0.003, 2, 50), (0.8 / reference.get_sigma8_0()) ** 2
    expected = scale * reference.get_matter_power_interpolator(False, field, field).P(3.0, k)
    np.testing.assert_allclose(BOTH.linear_power(k, 3.0, matter), expected, rtol=2e-3)


def test_nonlinear_cold_spectrum_exceeds_the_total_by_the_neutrinos_share():
    total, cold = (BOTH.nonlinear_power([1e-3, 5], matter=one) for one in ("total", "cold"))
    np.testing.assert_allclose(cold / total, [1, (1 - 0.6 / 93.14 / 0.49 / 0.3) ** -2], rtol=4e-3)


@pytest.mark.parametrize("solver", ["cola", "p3m"])
def test_simulations_follow_the_cold_matter_at_their_output(reference, cosmology, solver):
    """On shared phases and linear scales, two simulations have the ratio of their theories."""
    options = {"redshift": 3, "steps": 4, "fixed_amplitude": True, "solver": solver}
    faint = [replace(one, sigma_8=0.08) for one in (BOTH, cosmology)]
    found, plain = (
        power_spectrum(simulate(c, 3000, 24, **options).positions, 3000, 24) for c in faint
    )
    k = 2 * np.pi / 3000 * np.sqrt([1, 1, 1, 2, 2, 2, 2, 2, 2])  # the modes of the first shell
    cold = reference.get_matter_power_interpolator(False, "delta_nonu", "delta_nonu").P(3.0, k)
    cold *= (0.08 / reference.get_sigma8_0()) ** 2
    expected = cold.mean() / faint[1].linear_power(k, 3).mean()
    assert found.power[0] / plain.power[0] == pytest.approx(expected, rel=0.01)


def test_an_early_output_is_what_a_run_to_it_gives():
    """Scale-independent growth alone would give it 5% more power, on these scales."""
    faint = replace(BOTH, sigma_8=0.08)
    early, _ = simulate_epochs(faint, 3000, 24, steps=2, redshifts=[3, 0])  # one step to each
    alone = simulate(faint, 3000, 24, steps=1, redshift=3)
    found, expected = (power_spectrum(one.positions, 3000, 24).power[:3] for one in (early, alone))
    np.testing.assert_allclose(found, expected, rtol=0.003)
    assert early.velocities.std() == pytest.approx(alone.velocities.std(), rel=0.006)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"w_a": 1.5}, "w_0 . w_a"),
        ({"m_nu": -0.1}, "m_nu"),
        ({"omega_m": 0.06}, "plus the neutrinos"),
    ],
)
def test_unphysical_cosmologies_are_refused(change, cause):
    with pytest.raises(UserError, match=cause):
        replace(BOTH, **change)


def test_cosmology_of_a_header():
    stated = {"omega_m": 0.25, "w_0": -0.9, "redshift": 2, "omega_k": 1e-4}
    found = Cosmology.from_stated("file", stated, sigma_8=0.8, omega_m=0.3)
    assert found == Cosmology(omega_m=0.25, sigma_8=0.8, w_0=-0.9)
    with pytest.raises(UserError, match="file: does not state sigma_8; give --sigma-8"):
        Cosmology.from_stated("file", stated)
    with pytest.raises(UserError, match="file: has curvature"):
        Cosmology.from_stated("file", stated | {"omega_k": 0.05}, sigma_8=0.8)
