import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcosmo import open_snapshot, power_spectrum
from hpcosmo.mesh.fourier import Grid


def lattice(size):
    return np.indices((size,) * 3).reshape(3, -1).T / size


@given(st.integers(2, 40))
def test_transform_equals_numpys(size):
    field = np.random.default_rng(size).standard_normal((size,) * 3)
    grid, back = Grid(size), Grid(size)
    grid.real[:] = field
    grid.forward()
    np.testing.assert_allclose(grid.modes, np.fft.rfftn(field), atol=1e-5 * size**1.5)
    back.backward(lambda y: grid.modes[:, y])
    np.testing.assert_allclose(back.real / size**3, field, atol=1e-5)


@pytest.mark.parametrize("wave", [(5, 0, 0), (0, 3, 4), (-3, 4, 1)])
def test_plane_wave_fills_one_bin(wave):
    positions = lattice(64)
    weights = 1 + 0.2 * np.cos(2 * np.pi * positions @ wave)
    spectrum = power_spectrum(100 * positions, 100, 32, "pcs", weights)
    expected = np.where(np.arange(1, 16) == 5, 100**3 * 0.2**2 / 4, 0)
    np.testing.assert_allclose(spectrum.power * spectrum.modes, expected, rtol=5e-4, atol=0.01)


@pytest.mark.parametrize("mesh", [16, 15, 18])
def test_equals_direct_summation(mesh):
    rng = np.random.default_rng(1)
    positions, weights = rng.random((200, 3)), rng.random(200)
    waves = (np.indices((17,) * 3).reshape(3, -1) - 8).T
    lengths = np.linalg.norm(waves, axis=1)
    power = np.abs(np.exp(2j * np.pi * waves @ positions.T) @ weights / weights.sum()) ** 2
    shells = [lengths.astype(int) == n for n in range(1, mesh // 2)]
    spectrum = power_spectrum(positions, 1, mesh, "pcs", weights)
    np.testing.assert_allclose(spectrum.power, [power[one].mean() for one in shells], rtol=2e-3)
    np.testing.assert_allclose(spectrum.k / (2 * np.pi), [lengths[one].mean() for one in shells])
    assert spectrum.modes.tolist() == [one.sum() // 2 for one in shells]
    assert spectrum.shot_noise == pytest.approx((weights**2).sum() / weights.sum() ** 2)


def test_modes_on_bin_edges_fall_alike_in_both_precisions():
    positions = np.random.default_rng(3).uniform(0, 67.77, (2000, 3)).astype(np.float32)
    single = power_spectrum(positions, np.float32(67.77), 64)
    double = power_spectrum(positions.astype(float), 67.77, 64)
    assert single.modes[:4].tolist() == [13, 33, 79, 117]  # as Quijote lists them
    np.testing.assert_array_equal(single.modes, double.modes)
    np.testing.assert_allclose(single.power, double.power, rtol=1e-4)


@pytest.mark.parametrize("scheme", ["cic", "tsc", "pcs"])
def test_uniform_points_give_flat_shot_noise(scheme):
    positions = np.random.default_rng(2).uniform(0, 200, (100_000, 3))
    spectrum = power_spectrum(positions, 200, 96, scheme)
    assert spectrum.shot_noise == pytest.approx(80)
    assert np.abs((spectrum.power / 80 - 1) * np.sqrt(spectrum.modes)).max() < 4


def test_aliasing_is_within_one_percent_of_a_finer_mesh(data):
    positions = np.load(data / "snapshots/plain/abacus_mini_z0_pos.npy")
    coarse, fine = power_spectrum(positions, 32, 64), power_spectrum(positions, 32, 128)
    np.testing.assert_allclose(coarse.power, fine.power[:31], rtol=0.01)


@pytest.mark.parametrize("scheme", ["CIC", "TSC"])
def test_against_nbodykit(data, scheme):
    folder = data / "spectra/nbodykit"
    theirs = np.load(folder / f"nbody_{scheme}_compensated_interlaced.npz")
    ours = power_spectrum(np.load(folder / "test_pos.npz")["pos"], 1000, 72, scheme)
    # Modes on an edge fall either way in nbodykit, so compare running sums at equal mode counts.
    their_modes = theirs["modes"].sum(axis=1)
    their_sums = np.cumsum(theirs["power_ell"][0].real * their_modes)
    our_counts, our_sums = np.cumsum(2 * ours.modes), np.cumsum(2 * ours.modes * ours.power)
    between = np.interp(our_counts, np.cumsum(their_modes) - 1, their_sums)
    np.testing.assert_allclose(our_sums[5:-1], between[5:-1], rtol=1e-2)
    np.testing.assert_allclose(our_sums[20:-1], between[20:-1], rtol=1e-3)


@pytest.mark.parametrize(
    ("snapshot", "box_size", "stored"),
    [
        ("plain/abacus_mini_z0_pos.npy", 32, "abacus_mini_z0"),
        ("gadget4/snapshot_004.hdf5", 50, "gadget4_snapshot_004_type1"),
    ],
)
def test_against_pylians(data, snapshot, box_size, stored):
    positions = open_snapshot(data / "snapshots" / snapshot, box_size).positions
    ours = power_spectrum(positions, box_size, 64, "cic", interlaced=False)
    k, power, modes = np.loadtxt(data / f"spectra/pylians_pk_{stored}.txt")[:31].T
    np.testing.assert_allclose(ours.k, k, rtol=1e-6)
    np.testing.assert_allclose(ours.power, power, rtol=1e-4)
    np.testing.assert_array_equal(ours.modes, modes)
