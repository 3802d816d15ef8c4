import h5py
import hdf5plugin
import numpy as np
import pytest

from hpcosmo import Cosmology, UserError, open_snapshot, simulate
from hpcosmo.nbody.simulation import Universe
from hpcosmo.snapshots import gadget_hdf5
from hpcosmo.snapshots.parts import total_counts
from hpcosmo.snapshots.sources import as_snapshot
from tests.writers import BOX, H, Sample, write_hdf5, write_virtual

SAMPLE = Sample.random()


@pytest.mark.parametrize("files", [1, 3])
@pytest.mark.parametrize("dialect", ["quijote", "gadget4", "swift"])
def test_dialects_give_the_same_particles(tmp_path, dialect, files):
    write_hdf5(
        tmp_path / "snapdir_004/snap_004", SAMPLE, dialect, files, **hdf5plugin.Blosc("zstd")
    )
    snapshot = open_snapshot(tmp_path / "snapdir_004")
    header = snapshot.box_size, snapshot.redshift, snapshot.omega_m, snapshot.h
    assert header == pytest.approx((BOX, 1, 0.3, H))
    np.testing.assert_allclose(snapshot.positions, SAMPLE.positions[1], rtol=1e-9)
    np.testing.assert_allclose(snapshot.velocities, SAMPLE.velocities[1], rtol=1e-9)


def test_virtual_file_counts_once_and_needs_its_parts(tmp_path):
    sample = Sample.random(gas=0)
    write_hdf5(tmp_path / "snap", sample, "swift", files=3)
    write_virtual(tmp_path / "snap", 3)
    for name in ("", "snap", "snap.hdf5", "snap.2.hdf5"):
        np.testing.assert_allclose(open_snapshot(tmp_path / name).positions, sample.positions[1])
    (tmp_path / "snap.2.hdf5").unlink()
    with pytest.raises(UserError, match=r"snap\.2\.hdf5: no such file"):
        open_snapshot(tmp_path / "snap.hdf5")


def edit_header(path, **attributes):
    with h5py.File(path, "r+") as file:
        file["Header"].attrs.update(attributes)


def test_stale_file_count_in_a_merged_file(tmp_path):
    edit_header(path := write_hdf5(tmp_path / "snap", SAMPLE), NumFilesPerSnapshot=8)
    assert open_snapshot(path).particles == 600


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"NumPart_Total_HighWord": [0, 7, 0, 0, 0, 0]}, "counts 30064771672 particles"),
        ({"BoxSize": [1, 1, 2]}, "only periodic cubes"),
        ({"MassTable": [0, 1, 0, 0, 0, 0]}, "--length-unit"),
    ],
)
def test_faulty_headers(tmp_path, attributes, cause):
    edit_header(path := write_hdf5(tmp_path / "snap", SAMPLE), **attributes)
    with pytest.raises(UserError, match=cause):
        open_snapshot(path).require_readable()


def test_truncated_part(tmp_path):
    path = write_hdf5(tmp_path / "snap", SAMPLE, files=2)
    (tmp_path / "snap.1.hdf5").write_bytes((tmp_path / "snap.1.hdf5").read_bytes()[:-100])
    with pytest.raises(UserError, match=r"snap\.1\.hdf5: cannot be read .*truncated"):
        open_snapshot(path)


def test_totals_stored_signed():
    assert total_counts(np.int32([-1, 5]), np.int32([0, 2])).tolist() == [2**32 - 1, 2**33 + 5]


def test_written_snapshot_reads_back(cosmology, tmp_path):
    universe = simulate(cosmology, 30, 8, steps=2, redshift=1)
    gadget_hdf5.write(tmp_path / "snap.hdf5", universe, {})
    snapshot = open_snapshot(tmp_path / "snap.hdf5")
    assert snapshot.contents.parameters == vars(cosmology) | {"redshift": 1}
    np.testing.assert_array_equal(snapshot.positions, universe.positions)
    np.testing.assert_allclose(snapshot.velocities, universe.velocities, rtol=1e-6)


def test_the_whole_cosmology_is_kept_and_the_particles_are_the_cold_matter(tmp_path):
    cosmology = Cosmology(omega_m=0.3, sigma_8=0.8, w_0=-0.9, w_a=0.2, m_nu=0.45639)
    universe = Universe(SAMPLE.positions[1], SAMPLE.velocities[1], cosmology, BOX, 0.5)
    gadget_hdf5.write(path := tmp_path / "snap.hdf5", universe, {})
    for snapshot in map(as_snapshot, (path, universe)):
        assert snapshot.parameters == vars(cosmology) | {"redshift": 0.5}
        assert snapshot.masses.sum() == pytest.approx(0.29 * 2.77537e11 * BOX**3, rel=1e-5)
