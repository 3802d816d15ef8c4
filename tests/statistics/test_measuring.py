"""Multipoles, cross- and marked spectra and bispectra of snapshots: commands, files and ranks."""

import pickle

import numpy as np
import pytest

import hpcosmo
from hpcosmo import Mark, Universe, UserError, measure_bispectrum, measure_power
from hpcosmo.cli import app
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import python

BOX = 100.0


@pytest.fixture
def universe(cosmology, tmp_path, monkeypatch):
    """Also as s.hdf5 in the working folder, with a third of its particles as halos.npy."""
    rng = np.random.default_rng(0)
    positions = BOX * rng.random((1000, 3), np.float32) ** 1.5
    made = Universe(positions, rng.normal(0, 400, (1000, 3)).astype("f4"), cosmology, BOX, 0.5)
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "s.hdf5", made, {})
    np.save("halos.npy", hpcosmo.open_snapshot("s.hdf5").positions[::3])
    return made


def moved(universe, axis):
    arguments = universe.positions, universe.velocities, BOX, universe.cosmology, 0.5
    return hpcosmo.redshift_space(*arguments, axis)


def table_of(command):
    app([*command.split(), "-o", "out.txt"], standalone_mode=False)
    return np.loadtxt("out.txt", ndmin=2).T


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def assert_no_fit(cause):
    with pytest.raises(UserError, match=cause):
        hpcosmo.fit("out.txt")


def test_power_in_redshift_space(universe):
    table = table_of("power s.hdf5 --mesh 12 --redshift-space --axis y")
    found = hpcosmo.power_spectrum(moved(universe, 1), BOX, 12, axis=1)
    ells, noise = found.multipoles, found.multipole_noise[4]
    for column, expected in zip(
        table, [found.k, ells[0], found.modes, ells[2], ells[4], noise], strict=True
    ):
        assert_close(column, expected)
    assert_no_fit("redshift space")
    table = table_of("power s.hdf5 --mesh 12 --axis x")
    assert_close(
        table[3], hpcosmo.power_spectrum(universe.positions, BOX, 12, axis=0).multipoles[2]
    )
    assert_no_fit("redshift space")


def test_redshift_space_heeds_a_files_units(data):
    snapshot = hpcosmo.open_snapshot(data / "snapshots/gadget4/snapshot_003.hdf5")  # kpc/h, z = 1
    cosmology = hpcosmo.Cosmology(omega_m=0.3, sigma_8=0.8)
    positions = hpcosmo.redshift_space(snapshot.positions, snapshot.velocities, 50, cosmology, 1)
    expected = hpcosmo.power_spectrum(positions, 50, 16, axis=2)
    found = measure_power(snapshot, mesh=16, redshift_space=True)
    assert_close(found.multipoles[2], expected.multipoles[2])


def test_marked_power(universe):
    table = table_of("power s.hdf5 --mesh 12 --mark-radius 20 --mark-exponent 1 --mark-mesh 10")
    mark = Mark(radius=20, exponent=1, mesh=10)
    assert_close(table[1], hpcosmo.power_spectrum(universe.positions, BOX, 12, mark=mark).power)
    assert_no_fit("marked")


def test_cross_power(universe):
    table = table_of("power s.hdf5 --mesh 12 --cross halos.npy")
    expected = hpcosmo.power_spectrum(universe.positions, BOX, 12, other=universe.positions[::3])
    assert_close(table[1], expected.power)
    assert_no_fit("crossed")
    found = measure_power("s.hdf5", mesh=12, other="halos.npy")
    assert found.shot_noise == pytest.approx(BOX**3 / 1000)


def test_bispectrum(universe):
    table = table_of("bispectrum s.hdf5 --mesh 16 --redshift-space")
    edges = 2 * np.pi / BOX * np.array([1, 3, 5])
    found = hpcosmo.bispectrum(moved(universe, 2), BOX, 16, edges)
    columns = [*found.k.T, found.bispectrum, found.shot_noise, found.triangles, *found.shells.T]
    for column, expected in zip(table, columns, strict=True):
        assert_close(column, expected)
    assert_no_fit("is a bispectrum")
    table = table_of("bispectrum s.hdf5 --mesh 16 --k-edges 0.1,0.2,0.3 --shells 1,0,1")
    assert table[6:].T.tolist() == [[0, 1, 1]]


def test_ready_made_grids(universe):
    positions, options = universe.positions, {"scheme": "cic", "interlaced": False}
    np.save("grid.npy", hpcosmo.paint(positions, BOX, 16))
    expected = hpcosmo.power_spectrum(positions, BOX, 16, axis=0, **options)
    for other in None, positions:
        found = measure_power("grid.npy", BOX, axis=0, other=other, **options)
        assert_close(found.multipoles[2], expected.multipoles[2])
    found = measure_bispectrum("grid.npy", BOX, scheme="cic")
    assert_close(found.bispectrum, measure_bispectrum(universe, mesh=16, **options).bispectrum)
    assert not found.shot_noise.any()


def test_only_the_same_statistic_of_the_same_snapshots_is_replaced(universe, tmp_path):
    makers = [
        lambda path: measure_power("s.hdf5", mesh=12, output=path),
        lambda path: measure_power("s.hdf5", mesh=12, other="halos.npy", output=path),
        lambda path: measure_power("s.hdf5", mesh=12, other=universe.positions[1:], output=path),
        lambda path: measure_bispectrum("s.hdf5", mesh=12, output=path),
        lambda path: measure_bispectrum("halos.npy", BOX, mesh=12, output=path),
    ]
    for number, make in enumerate(makers):
        path = tmp_path / f"{number}.txt"
        make(path)
        make(path)
        before = path.read_bytes()
        for another in makers[:number] + makers[number + 1 :]:
            with pytest.raises(UserError, match="choose another output"):
                another(path)
        assert path.read_bytes() == before
    with pytest.raises(UserError, match="snapshot itself"):
        makers[1]("halos.npy")


@pytest.mark.parametrize(
    ("measure", "source", "options", "cause"),
    [
        (measure_power, "halos.npy", {"redshift_space": True}, "no velocities"),
        (measure_power, "halos.npy", {"box_size": 105, "other": "s.hdf5"}, "same box"),
        (measure_power, "s.hdf5", {"weights": np.ones(1000)}, "array of positions"),
        (measure_bispectrum, "s.hdf5", {"axis": 0}, "only with --redshift-space"),
        (measure_bispectrum, "s.hdf5", {"k_edges": [0.1, 0.2], "k_max": 0.2}, "either"),
        (measure_bispectrum, "s.hdf5", {"k_step": 1e-9}, "1 to 128 shells"),
        (measure_bispectrum, "s.hdf5", {"k_max": 1}, "Nyquist"),
    ],
)
def test_bad_input_is_refused(universe, measure, source, options, cause):
    with pytest.raises(UserError, match=cause):
        measure(source, **{"box_size": BOX, "mesh": 16} | options)


ON_RANKS = """
import pickle
import numpy as np
import hpcosmo
from hpcosmo.cli.job import mpi_job
from hpcosmo.mesh import fourier
from hpcosmo.snapshots import particles

# Several chunks and several exchanges of sheets, even at this size.
particles._CHUNK_PER_TEAM, particles._LEAST_CHUNK, fourier._VALUES_PER_EXCHANGE = 1, 150, 200
positions, weights = hpcosmo.open_snapshot("s.hdf5").positions, np.arange(1000.0)
weighted = {"source": positions, "box_size": 100, "weights": weights}

def measure(comm):
    options = {"mesh": 14, "comm": comm}
    return [
        hpcosmo.measure_power("s.hdf5", redshift_space=True, **options),
        hpcosmo.measure_power(**weighted, other="halos.npy", mark=hpcosmo.Mark(20), **options),
        hpcosmo.measure_bispectrum(**weighted, k_max=0.4, **options),
    ]

with mpi_job() as comm:
    together = measure(comm)
    if comm.rank == 2:
        with open("results.pickle", "wb") as file:
            pickle.dump((measure(None), together), file)
"""


def test_three_ranks_agree_with_one(universe, tmp_path):
    python(ON_RANKS, ranks=3, cwd=tmp_path, OMP_NUM_THREADS="1")
    for alone, together in zip(
        *pickle.loads((tmp_path / "results.pickle").read_bytes()), strict=True
    ):
        for name, value in vars(alone).items():
            if isinstance(value, np.ndarray | float):
                np.testing.assert_allclose(getattr(together, name), value, rtol=2e-5, err_msg=name)
        for ell, value in getattr(alone, "multipoles", {}).items():
            np.testing.assert_array_equal(together.multipoles[ell], value)
