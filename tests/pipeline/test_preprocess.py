import fcntl
import json

import h5py
import numpy as np
import pytest

import hpcosmo as api
from hpcosmo.models.applicability import Terms
from tests.support import assert_same_dataset, hpcosmo, python, refusal, settings
from tests.writers import BOX, Sample, write_gadget, write_hdf5

OMEGA_M = np.linspace(0.2, 0.42, 12).round(3)


@pytest.fixture
def suite(tmp_path):
    """Twelve Quijote-style simulations and their table."""
    for number, omega_m in enumerate(OMEGA_M):
        sample = Sample.random(number, gas=0, omega_m=omega_m)
        write_hdf5(tmp_path / f"sims/{number}/snapdir_004/snap_004", sample, files=3)
    rows = [f"{omega_m} {number**2}" for number, omega_m in enumerate(OMEGA_M)]
    (tmp_path / "table.txt").write_text("\n".join(["#Omega_m power", *rows]))
    return tmp_path


def preprocess(pattern, output="dataset.h5"):
    return ["preprocess", pattern, "--params", "table.txt", "--grid", 8, "-o", output]


def test_from_snapshots_to_a_prediction_of_any_column(suite):
    hpcosmo(*preprocess("sims/*/snapdir_004/*"), cwd=suite, ranks=2)
    dataset = api.open_dataset(suite / "dataset.h5")
    assert dataset.parameters["power"].tolist() == [number**2 for number in range(12)]
    expected = api.paint(Sample.random(10, gas=0).positions[1], BOX, 8) * 8**3 / 600
    np.testing.assert_allclose(dataset.density[10], expected, atol=1e-5)

    options = settings("training.targets=['power']", "convnet.epochs=2")
    hpcosmo("train", "dataset.h5", "-o", "run", *options, cwd=suite)
    (found,) = json.loads(
        hpcosmo("predict", "run", "sims/3/snapdir_004", "--json", "--suite-prior", cwd=suite).stdout
    )
    terms = Terms(stated={"omega_m": dataset.parameters["omega_m"][3]})
    expected = api.load_model(suite / "run").predict_cube(dataset.cube(3), terms)["power"]
    assert found["power"]["held"] == pytest.approx(terms.stated)
    assert found["power"]["value"] == pytest.approx(expected["value"], rel=1e-3)
    assert "sigma_8" not in hpcosmo("report", "run", cwd=suite).stdout
    kinds = [
        hpcosmo("info", path, cwd=suite).stdout.split("\n")[0] for path in ("run", "dataset.h5")
    ]
    assert kinds == ["format: run folder", "format: dataset"]


def test_a_file_that_turns_out_bad_costs_only_its_cube(suite):
    with h5py.File(suite / "sims/5/snapdir_004/snap_004.2.hdf5", "r+") as file:
        good = file["PartType1/Coordinates"][7]
        file["PartType1/Coordinates"][7] = np.nan
    message = refusal(*preprocess("sims/*/snapdir_004"), cwd=suite, ranks=2)
    assert "sims/5/snapdir_004/snap_004.2.hdf5: has NaN" in message
    with h5py.File(suite / "dataset.h5") as file:
        assert np.flatnonzero(file["done"][:] == 0).tolist() == [5]
    # Now all three ranks share that one snapshot, and only one of them meets the fault.
    assert refusal(*preprocess("sims/*/snapdir_004"), cwd=suite, ranks=3) == message
    with h5py.File(suite / "sims/5/snapdir_004/snap_004.2.hdf5", "r+") as file:
        file["PartType1/Coordinates"][7] = good
    hpcosmo(*preprocess("sims/*/snapdir_004"), cwd=suite, ranks=3)
    hpcosmo(*preprocess("sims/*/snapdir_004", "clean.h5"), cwd=suite)
    assert_same_dataset(suite / "dataset.h5", suite / "clean.h5")

    table = suite / "table.txt"
    table.write_text(table.read_text().replace(" 121", " 122"))
    assert "other labels" in refusal(*preprocess("sims/*/snapdir_004"), cwd=suite)


def test_headers_are_checked_before_anything_is_written(suite):
    for part in suite.glob("sims/11/snapdir_004/*.hdf5"):
        with h5py.File(part, "r+") as file:
            file["Header"].attrs.update(BoxSize=6e4, UnitLength_in_cm=3.0857e21)
    assert "one dataset for each box size" in refusal(*preprocess("sims/*/snapdir_004"), cwd=suite)
    assert not (suite / "dataset.h5").exists()


def test_a_snapshot_with_a_missing_part_joins_the_dataset_once_restored(suite, monkeypatch, caplog):
    monkeypatch.chdir(suite)
    part = suite / "sims/9/snapdir_004/snap_004.1.hdf5"
    part.rename("aside")
    options = {"params": "table.txt", "grid": 8}
    with pytest.raises(api.UserError, match=r"1\.hdf5: is missing"):
        api.preprocess("sims/*/snapdir_004", "dataset.h5", **options)
    assert api.open_dataset("dataset.h5").parameters["omega_m"].tolist() == [*np.delete(OMEGA_M, 9)]
    (suite / "aside").rename(part)
    caplog.set_level("INFO", "hpcosmo")
    api.preprocess("sims/*/snapdir_004", "dataset.h5", **options)
    assert "preprocess: 1/1" in caplog.text
    api.preprocess("sims/*/snapdir_004", "clean.h5", **options)
    assert_same_dataset(suite / "dataset.h5", suite / "clean.h5")


@pytest.mark.parametrize(("ranks", "mesh"), [(2, 50), (3, 37), (5, 4)])
def test_ranks_that_share_a_snapshot_get_the_same_spectrum(tmp_path, ranks, mesh):
    sample = Sample.random(dark=5000)
    path = write_gadget(tmp_path / "snap", sample, files=4, width=8)
    masses = np.r_[sample.masses[0], np.full(5000, sample.masses[1])]
    positions = np.concatenate(list(sample.positions.values()))
    expected = api.power_spectrum(positions, BOX, mesh, "pcs", masses)
    options = ["--mesh", mesh, "--types", "0,1", "--scheme", "pcs"]
    lines = hpcosmo("power", path, *options, ranks=ranks).stdout.splitlines()
    np.testing.assert_allclose(np.loadtxt(lines, ndmin=2)[:, 1], expected.power, rtol=1e-5)


def test_stacked_histograms_merge_voxels_across_ranks(tmp_path):
    positions = [Sample.random(seed).positions[1] for seed in range(2)]
    counts = np.array([api.paint(one, BOX, 20, "ngp") for one in positions])
    np.save(tmp_path / "grids.npy", counts)
    options = ["--box-size", BOX, "--scheme", "ngp", "--grid", 5, "-o", "dataset.h5"]
    hpcosmo("preprocess", "grids.npy", *options, cwd=tmp_path, ranks=3)
    dataset = api.open_dataset(tmp_path / "dataset.h5")
    merged = counts.reshape(2, 5, 4, 5, 4, 5, 4).sum(axis=(2, 4, 6))
    np.testing.assert_allclose(dataset.density, merged * 5**3 / 600, rtol=1e-5)
    expected = [
        api.power_spectrum(one, BOX, 20, "ngp", interlaced=False).power for one in positions
    ]
    np.testing.assert_allclose(dataset.power, expected, rtol=1e-5)


def test_hdf5_locks_are_never_needed(suite):
    """Asking for a lock fails here, as it would on a file system without them."""
    arguments = preprocess("sims/[01]/snapdir_004")
    hpcosmo(*arguments, cwd=suite)
    with h5py.File(suite / "dataset.h5", "r+") as file:
        file["done"][1] = 0
    names = ("dataset.h5", "sims/1/snapdir_004/snap_004.1.hdf5")
    with (suite / names[0]).open() as output, (suite / names[1]).open() as source:
        for file in (output, source):
            fcntl.flock(file, fcntl.LOCK_EX)
        hpcosmo(*arguments, cwd=suite)
    assert api.open_dataset(suite / "dataset.h5").done.all()


HUGE_CUBE = """
import sys
from pathlib import Path
import numpy as np
from hpcosmo import Settings, open_dataset
from hpcosmo.cli.job import mpi_job
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Binning
from hpcosmo.dataset.layout import Blueprint
from hpcosmo.dataset.writer import writing_dataset
from hpcosmo.statistics.shells import Spectrum

path, density = Path(sys.argv[1]), np.zeros((820,) * 3, np.float32)
density[-1, -1, -1] = 7
geometry = Binning(grid=820, spectrum_mesh=4).in_box(1)
blueprint = Blueprint(geometry, {}, *np.ones((2, 1)), Settings(), {})
with mpi_job() as comm, writing_dataset(path, blueprint, comm) as writer:
    writer.write(0, Cube(density, Spectrum(*np.ones((3, 1)), 1.0), 1.0))
print(density.nbytes > 2**31, open_dataset(path).density[0, -1, -1, -2:])
path.unlink()
"""


def test_a_cube_above_2_gb(tmp_path):
    assert python(HUGE_CUBE, tmp_path / "dataset.h5").stdout == "True [0. 7.]\n"
