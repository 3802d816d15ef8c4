import numpy as np
import pytest

from hpcosmo import open_snapshot, paint, simulate
from hpcosmo.nbody.p3m.solver import Gravity
from hpcosmo.nbody.particles import Step
from hpcosmo.nbody.settings import SimulationSettings
from tests.nbody.ewald import ewald_field
from tests.support import hpcosmo, refusal

REACH = SimulationSettings(solver="p3m").reach


def field_of(positions, masses, box_size, mesh, softening=1e-4):
    gravity, field = Gravity(len(positions), box_size, mesh, REACH, softening), 0 * positions
    gravity.solve(positions, masses)
    gravity.take(Step(1.0, 0.0), positions, field)
    return field


@pytest.mark.parametrize("kind", ["random", "clustered", "unequal masses"])
def test_forces_are_within_one_percent_of_ewalds_sum(cosmology, kind):
    rng, masses = np.random.default_rng(1), np.ones(20**3)
    positions = rng.random((20**3, 3), np.float32) * 30
    if kind != "random":
        positions = simulate(cosmology, 30, 20, steps=10).positions
    if kind == "unequal masses":
        masses = np.resize([0.25, 1.75], 20**3)
    targets = rng.choice(20**3, 300, replace=False)
    exact = ewald_field(positions, masses, 30, targets)
    errors = np.linalg.norm(field_of(positions, masses, 30.0, 40)[targets] - exact, axis=1)
    assert np.sqrt(np.mean((errors / np.linalg.norm(exact, axis=1)) ** 2)) < 0.01


@pytest.mark.parametrize("distance", [0.05, 0.2, 0.4, 2.0])
def test_a_pair_across_the_boundary_is_a_softened_newtonian_one(distance):
    direction = np.array([2, -1, 2]) / 3
    positions = (np.outer([-0.5, 0.5], distance * direction) % 64).astype(np.float32)
    field = field_of(positions, None, 64.0, 64, softening=0.2)
    pull = 64**3 / 2 / (4 * np.pi) * distance / max(distance, 0.3) ** 3
    np.testing.assert_allclose(field, np.outer([pull, -pull], direction), atol=0.02 * pull)


def test_threads_change_nothing(cosmology, monkeypatch):
    runs = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        runs.append(simulate(cosmology, 20, 12, solver="p3m", steps=6).positions)
    np.testing.assert_array_equal(*runs)


def test_gadget_2_initial_conditions_give_gadget_4s_snapshot(data, tmp_path):
    start, output = data / "snapshots/gadget1/lcdm_gas_littleendian.dat", tmp_path / "run.hdf5"
    assert "--omega-m" in refusal("evolve", start, "-o", output, "--box-size=50")
    options = "--box-size=50", "--omega-m=0.3", "--softening=0.6", "--steps=60"
    hpcosmo("evolve", start, "-o", output, *options, "--redshift=0", "--redshift=1")
    n = np.fft.fftfreq(64, 1 / 64)
    shells = np.sqrt(n[:, None, None] ** 2 + n[:, None] ** 2 + n[:33] ** 2).astype(int).ravel()

    def cross(a, b):  # to k = 1.1 h/Mpc
        return np.bincount(shells, (a * b.conj()).real.ravel())[1:9]

    for own, gadgets in (("000", "003"), ("001", "004")):
        paths = tmp_path / f"run_{own}.hdf5", data / f"snapshots/gadget4/snapshot_{gadgets}.hdf5"
        ours, theirs = map(open_snapshot, paths)
        a, b = (np.fft.rfftn(paint(one.positions, 50, 64, "tsc")) for one in (ours, theirs))
        assert (cross(a, b) / np.sqrt(cross(a, a) * cross(b, b))).min() > 0.999
        np.testing.assert_allclose(cross(a, a)[:4], cross(b, b)[:4], rtol=0.03)
        assert ours.velocities.std() == pytest.approx(theirs.velocities.std(), rel=0.03)
        assert ours.describe()["particles_by_type"] == {0: 32768, 1: 32768}


def test_evolving_a_snapshot_continues_its_run(cosmology, tmp_path):
    from hpcosmo.snapshots.gadget_hdf5 import write

    early, late = (simulate(cosmology, 150, 16, solver="p3m", steps=30, redshift=z) for z in (3, 0))
    write(start := tmp_path / "start.hdf5", early, {})
    hpcosmo("evolve", start, "-o", tmp_path / "end.hdf5", "--steps=30")
    moved = open_snapshot(tmp_path / "end.hdf5").positions - late.positions
    assert np.median(np.abs((moved + 75) % 150 - 75)) < 0.01  # orbits in halos diverge
    assert "exists already" in refusal("evolve", start, "-o", start)
