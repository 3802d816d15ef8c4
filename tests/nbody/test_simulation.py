import numpy as np
import pytest
from scipy.integrate import quad

from hpcosmo import Cosmology, UserError, power_spectrum, simulate, simulate_epochs
from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.cola import Cola
from hpcosmo.nbody.green import whole_force
from hpcosmo.nbody.leapfrog import integrate
from hpcosmo.nbody.particles import lattice
from hpcosmo.nbody.settings import EpochOptions, SimulationSettings
from hpcosmo.statistics.shells import shells_of_mesh


def over_linear(universe, mesh):
    spectrum = power_spectrum(universe.positions, universe.box_size, mesh, "pcs")
    shells = shells_of_mesh(mesh)
    k = shells.lengths * 2 * np.pi / universe.box_size
    return spectrum.power / shells.average(universe.cosmology.linear_power(k, universe.redshift))


@pytest.mark.parametrize(
    ("particles", "mesh", "redshift"), [(48, 96, 0), (42, 126, 1), (80, 80, 0), (48, 110, 0)]
)
def test_large_scales_recover_the_input_spectrum(cosmology, particles, mesh, redshift):
    options = {"mesh": mesh, "redshift": redshift, "steps": 8, "fixed_amplitude": True}
    pair = [simulate(cosmology, 1500, particles, 3, invert_phases=n, **options) for n in (0, 1)]
    ratio = np.mean([over_linear(universe, 48) for universe in pair], axis=0)
    np.testing.assert_allclose(ratio[:2], 1, atol=0.03)


def test_plane_wave_follows_the_exact_solution():
    """In one dimension the Zel'dovich approximation is exact until shells cross."""
    size, box_size, growth = 80, 100.0, Growth(Cosmology(omega_m=1.0, sigma_8=1.0))
    psi = np.zeros((2, size**3, 3), np.float32)
    psi[0, :, 1] = 5 * np.sin(2 * np.pi * np.indices((size,) * 3)[1].ravel() / size)
    start = lattice(size, box_size, np.full(3, box_size / 320))
    solver = Cola(start + 0.1 * psi[0], psi, growth, box_size, lambda a: whole_force(160, 1.0))
    ((positions, velocities),) = integrate(solver, [np.linspace(0.1, 0.8, 9)])
    np.testing.assert_allclose(positions - start, 0.8 * psi[0], atol=0.05)
    np.testing.assert_allclose(velocities, 100 * np.sqrt(0.8) * psi[0], atol=8)


@pytest.mark.parametrize("solver", ["cola", "p3m"])
def test_each_epoch_is_what_a_run_to_it_gives(cosmology, solver):
    options = {"solver": solver, "seed": 2, "steps": 24}
    early, late = simulate_epochs(cosmology, 200, 16, redshifts=[0, 1.5], **options)
    for found in (early, late):
        alone = simulate(cosmology, 200, 16, redshift=found.redshift, **options)
        assert np.abs((found.positions - alone.positions + 100) % 200 - 100).mean() < 0.05
        assert (
            np.median(np.abs(found.velocities - alone.velocities)) < 0.01 * alone.velocities.std()
        )
    assert (early.redshift, late.redshift) == (1.5, 0)


def test_ages_are_those_of_the_friedmann_equation(cosmology):
    for age, universe in zip((1, 13), simulate_epochs(cosmology, 99, 4, ages=[13, 1]), strict=True):
        years = quad(lambda a: (0.3175 / a + 0.6825 * a**2) ** -0.5, 0, 1 / (1 + universe.redshift))
        assert years[0] * 9.778 / cosmology.h == pytest.approx(age, rel=1e-4)


def test_small_scales_follow_halofit(cosmology):
    options = {"steps": 10, "fixed_amplitude": True}
    pair = [simulate(cosmology, 128, 80, 1, invert_phases=n, **options) for n in (0, 1)]
    spectra = [power_spectrum(universe.positions, 128, 32) for universe in pair]
    k, power = spectra[0].k[7:], np.mean([one.power[7:] for one in spectra], axis=0)
    assert (power > 1.5 * cosmology.linear_power(k)).all()
    np.testing.assert_allclose(power, cosmology.nonlinear_power(k), rtol=0.25)


def test_seed_decides_everything(cosmology, monkeypatch):
    def run(seed, threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        return simulate(cosmology, 40, 18, seed, steps=4, mesh=30)

    one = run(5, threads=1)
    np.testing.assert_array_equal(run(5, threads=3).positions, one.positions)
    assert np.abs(run(6, threads=1).positions - one.positions).mean() > 1
    assert one.positions.dtype == one.velocities.dtype == np.float32
    assert 0 <= one.positions.min() <= one.positions.max() < 40
    assert np.abs(one.velocities.mean(axis=0)).max() < 1e-3 * one.velocities.std()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"mesh": 33}, "multiple of 2"), ({"step": 3}, "'steps'"), ({"redshift": 30}, "below")],
)
def test_bad_options(cosmology, options, cause):
    with pytest.raises(UserError, match=cause):
        simulate(cosmology, 100, 16, **options)


def test_typed_keywords_are_the_settings():
    assert {"box_size", "particles", *EpochOptions.__annotations__} == {
        *SimulationSettings.model_fields
    }


def test_a_coarse_run_can_take_the_phases_of_a_finer_one(cosmology):
    fine, coarse, unrelated = (
        simulate(cosmology, 400, side, 3, steps=2, **options)
        for side, options in [(32, {}), (16, {"phases_of": 32}), (16, {})]
    )
    spectra = [
        power_spectrum(one.positions, 400, 16, other=fine.positions).power[:2]
        for one in (fine, coarse, unrelated)
    ]
    np.testing.assert_allclose(spectra[1], spectra[0], rtol=0.04)
    assert (abs(spectra[2]) < 0.6 * spectra[0]).all()
