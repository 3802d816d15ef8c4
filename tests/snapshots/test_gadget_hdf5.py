import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot, simulate
from hpcosmo.snapshots import gadget_hdf5


def test_written_snapshot_reads_back(cosmology, tmp_path):
    universe = simulate(cosmology, 30, 8, steps=2, redshift=1)
    gadget_hdf5.write(tmp_path / "snap.hdf5", universe, {})
    snapshot = open_snapshot(tmp_path / "snap.hdf5")
    assert (snapshot.box_size, snapshot.redshift, snapshot.h) == (30, 1, 0.6711)
    np.testing.assert_array_equal(snapshot.positions, universe.positions)
    np.testing.assert_allclose(snapshot.velocities, universe.velocities, rtol=1e-6)


def test_gadget_4(data):
    snapshot = open_snapshot(data / "snapshots/gadget4/snapshot_004.hdf5")
    assert (snapshot.particles, snapshot.box_size, snapshot.redshift) == (32768, 50, 0)
    assert (snapshot.omega_m, snapshot.h) == (0.3, 0.7)
    np.testing.assert_allclose(snapshot.positions[0], [0.4472302, 18.008215, 10.20989], rtol=1e-6)


def test_gas_only(data):
    with pytest.raises(UserError, match="no dark matter"):
        open_snapshot(data / "snapshots/arepo/reduced_snap_247.hdf5")
