"""Multipoles, cross-spectra, marked spectra and redshift space, on arrays."""

import numpy as np
import pytest

from hpcosmo import Cosmology, Mark, UserError, power_spectrum, redshift_space
from hpcosmo.statistics import shared_points
from tests.statistics import direct


def points(count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.random((count, 3)), rng.random(count) + 0.1


@pytest.mark.parametrize(("mesh", "axis"), [(16, 0), (15, 1), (18, 2)])
def test_multipoles_equal_direct_summation(mesh, axis):
    positions, weights = points(200)
    waves, _ = direct.waves_within(mesh // 2)
    power = 8 * np.abs(direct.contrast(waves, positions, weights)) ** 2
    found = power_spectrum(2 * positions, 2, mesh, "pcs", weights, axis=axis)
    noise = 8 * (weights**2).sum() / weights.sum() ** 2
    for ell in (0, 2, 4):
        expected = direct.multipole(ell, power, waves, axis)
        np.testing.assert_allclose(found.multipoles[ell], expected, atol=3e-3 * noise)
        flat = direct.multipole(ell, noise, waves, axis)
        np.testing.assert_allclose(found.multipole_noise[ell], flat, atol=1e-12)
    plain = power_spectrum(2 * positions, 2, mesh, "pcs", weights)
    np.testing.assert_allclose(found.power, plain.power, rtol=1e-12)
    assert not plain.multipoles


def test_a_plane_wave_has_legendres_multipoles():
    positions = np.indices((32,) * 3).reshape(3, -1).T / 32
    weights = 1 + 0.2 * np.cos(2 * np.pi * positions @ (0, 3, 4))
    found = power_spectrum(positions, 1, 16, "pcs", weights, axis=2).multipoles
    ratios = [found[ell][4] / found[0][4] for ell in (2, 4)]
    assert ratios == pytest.approx([5 * 0.46, 9 * -0.233], rel=1e-4)  # L_ℓ(0.8)


def test_the_noise_is_the_mean_of_poisson_samples():
    samples = []
    for seed in range(150):
        positions, weights = points(30, seed)
        found = power_spectrum(positions, 1, 8, "pcs", weights, axis=2)
        samples.append([found.multipoles[ell] - found.multipole_noise[ell] for ell in (0, 2, 4)])
    errors = np.std(samples, axis=0) / np.sqrt(len(samples))
    assert np.abs(np.mean(samples, axis=0) / errors).max() < 3.5
    assert abs(found.multipole_noise[4][0]) > 4 * errors[2, 0]  # so its absence would show


def test_multipoles_against_nbodykit(data):
    folder = data / "spectra/nbodykit"
    theirs = np.load(folder / "nbody_TSC_compensated_interlaced.npz")
    ours = power_spectrum(np.load(folder / "test_pos.npz")["pos"], 1000, 72, axis=2)
    # Modes on an edge fall either way in nbodykit, so compare running sums at equal mode counts.
    their_modes, counts = theirs["modes"].sum(axis=1), np.cumsum(2 * ours.modes)
    monopole = np.cumsum(2 * ours.modes * ours.power)
    for ell, values in zip((2, 4), theirs["power_ell"][1:].real, strict=True):
        expected = np.interp(counts, np.cumsum(their_modes) - 1, np.cumsum(values * their_modes))
        sums = np.cumsum(2 * ours.modes * ours.multipoles[ell])
        assert np.abs((sums - expected) / monopole)[20:-1].max() < 3e-3


def test_the_cross_spectrum_equals_direct_summation():
    (first, weights), (second, other_weights) = points(200), points(150, 1)
    second[:60] = first[100:160]
    waves, _ = direct.waves_within(8)
    a, b = direct.contrast(waves, first, weights), direct.contrast(waves, second, other_weights)
    found = power_spectrum(
        first, 1, 16, "pcs", weights, axis=0, other=second, other_weights=other_weights
    )
    for ell in (0, 2, 4):
        expected = direct.multipole(ell, (a * b.conj()).real, waves, 0)
        np.testing.assert_allclose(found.multipoles[ell], expected, atol=2e-5)
    shared = weights[100:160] @ other_weights[:60]
    assert found.shot_noise == pytest.approx(shared / weights.sum() / other_weights.sum())


@pytest.mark.parametrize("most_compared", [10**6, 4000])
@pytest.mark.parametrize("shared", [0, 10_000, 20_000])
def test_the_cross_noise_is_that_of_the_shared_points(shared, most_compared, monkeypatch):
    monkeypatch.setattr(shared_points, "_MOST_COMPARED", most_compared)
    positions, _ = points(50_000)
    other = positions[30_000 - shared :][:20_000].astype(np.float32)
    found = power_spectrum(positions[:30_000], 1, 32, other=other)
    sampled = most_compared == 4000 and shared == 10_000
    assert found.shot_noise == pytest.approx(
        shared / 30_000 / 20_000, rel=0.05 if sampled else 1e-9
    )
    mean = np.average(found.power, weights=found.modes)
    assert abs(mean - found.shot_noise) < 4 / np.sqrt(30_000 * 20_000 * found.modes.sum())


@pytest.mark.parametrize(
    "mark", [Mark(0.25, 2, 0.25, mesh=8), Mark(0.3, -1, 1, mesh=9), Mark(0.13, 0.5, 0.01, mesh=8)]
)
def test_the_marked_spectrum_equals_that_of_directly_marked_points(mark):
    positions, weights = points(300)
    positions = 3 * positions**2 - 1  # clustered, and outside the box
    density = direct.smoothed_density(positions, weights, mark.mesh, mark.radius)
    marked = weights * ((1 + mark.offset) / (mark.offset + density)) ** mark.exponent
    expected = power_spectrum(positions, 1, 12, weights=marked)
    found = power_spectrum(positions, 1, 12, weights=weights, mark=mark)
    np.testing.assert_allclose(found.power, expected.power, rtol=1e-4)
    assert found.shot_noise == pytest.approx(expected.shot_noise, rel=1e-5)
    crossed = power_spectrum(positions, 1, 12, weights=weights, mark=mark, other=positions)
    assert crossed.shot_noise == pytest.approx(1 / 300)


def test_a_marked_poisson_sample_has_its_noise_on_small_scales():
    found = power_spectrum(points(300)[0], 1, 48, "pcs", mark=Mark(radius=0.15, exponent=3))
    assert found.shot_noise > 1.3 / 300
    mean = np.average(found.power[12:], weights=found.modes[12:])
    assert mean == pytest.approx(found.shot_noise, rel=0.04)


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_redshift_space_in_closed_form(kind):
    positions = np.array([[1, 99, 120], [5, 1, -3], [0, 0, 0]], kind)
    velocities = np.array([[7, 400, 7], [7, -600, 7], [0, -1e-20, 0]], kind)
    before = positions.copy()
    # With Ωm = 1 at z = 3, (1 + z) / H is 1/200 Mpc/h per km/s.
    moved = redshift_space(positions, velocities, 100, Cosmology(omega_m=1, sigma_8=1), 3, axis=1)
    np.testing.assert_allclose(moved, [[1, 1, 120], [5, 98, -3], [0, 0, 0]], atol=1e-5)
    assert moved.dtype == kind
    np.testing.assert_array_equal(positions, before)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axis": 3}, "axis must be"),
        ({"axis": 1.0}, "axis must be"),
        ({"other_weights": np.ones(9)}, "only with other"),
        ({"other": np.ones((9, 2))}, "shape"),
        ({"other": np.ones((0, 3))}, "positive total weight"),
        ({"other": np.full((9, 3), np.nan)}, "NaN"),
        ({"mark": True}, "must be a Mark"),
        ({"mark": Mark(radius=0.1)}, "at least a cell"),
        ({"mark": Mark(radius=0.5)}, "half the box"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        power_spectrum(points(9)[0], 1, 8, **options)


def test_bad_marks_and_velocities_are_refused(cosmology):
    for name, value in {"radius": -1, "exponent": np.nan, "offset": 0}.items():
        with pytest.raises(UserError, match=name):
            Mark(**{name: value})
    for velocities in np.ones((8, 3)), np.full((9, 3), np.inf):
        with pytest.raises(UserError, match="velocities"):
            redshift_space(points(9)[0], velocities, 1, cosmology, 0)
