"""Cubes that share their phases never lie on both sides of a split."""

import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpcosmo
from hpcosmo.dataset.phases import long_mode_phases, sharing_phases
from hpcosmo.dataset.splits import joined

QUICK = {"estimators": ["summaries"], "overrides": {"training.targets": ["label"]}}


def universes(cosmology, seed, box_size=128, redshifts=(2, 0.5, 0), **options):
    given = {"steps": 3, "redshifts": list(redshifts)} | options
    return list(hpcosmo.simulate_epochs(cosmology, box_size, 16, seed, **given))


def bare(universes, box_size=128, grid=16, output=None):
    """Positions that state nothing, so that only their phases can group them."""
    positions = [one.positions for one in universes]
    labels = {"label": np.arange(len(positions)) + 1.0}
    return hpcosmo.preprocess(positions, output, grid=grid, box_size=box_size, params=labels)


@pytest.mark.parametrize(("box_size", "grid"), [(40, 16), (128, 8), (1000, 24)])
def test_outputs_of_one_run_are_one_simulation(cosmology, box_size, grid):
    cubes = [one for seed in range(6) for one in universes(cosmology, seed, box_size)]
    order = np.random.default_rng(0).permutation(len(cubes))
    found = bare([cubes[n] for n in order], box_size, grid).simulation
    np.testing.assert_array_equal(found[:, None] == found, (order // 3)[:, None] == order // 3)


def test_pairs_other_cosmologies_and_turned_copies_are_joined(cosmology):
    (first,), (other,) = (universes(cosmology, seed, redshifts=[0]) for seed in (1, 2))
    (inverted,) = universes(cosmology, 1, redshifts=[0], invert_phases=True)
    (richer,) = universes(hpcosmo.Cosmology(omega_m=0.3, sigma_8=0.8), 1, redshifts=[1])
    turned = (other.positions[:, ::-1] * [1, -1, 1] + 32) % 128
    sources = [first.positions, other.positions, inverted.positions, richer.positions, turned]
    assert hpcosmo.preprocess(sources, grid=16, box_size=128).simulation.tolist() == [0, 1, 0, 0, 1]


def test_independent_fields_are_not_joined():
    fields = np.random.default_rng(0).lognormal(0, 2, (400, 16, 16, 16))
    phases = np.array([long_mode_phases(one / one.mean()) for one in fields])
    assert sharing_phases(phases, phases).tolist() == [[n, n] for n in range(400)]


def test_one_seed_gives_no_score(cosmology, caplog):
    dataset = bare(universes(cosmology, 1, redshifts=np.linspace(0, 1, 8)))
    assert "one seed" in caplog.text
    with pytest.raises(hpcosmo.UserError, match="all 8 cubes grew from one seed"):
        hpcosmo.train(dataset, **QUICK)


def test_numbered_files_of_separate_runs_are_not_one_simulation(cosmology, tmp_path):
    from hpcosmo.snapshots.gadget_hdf5 import write

    for seed in range(3):
        (universe,) = universes(cosmology, seed, redshifts=[seed / 2])
        write(tmp_path / f"snapshot_{seed}.hdf5", universe, {})
    assert hpcosmo.preprocess(tmp_path / "*.hdf5", grid=16).simulation.tolist() == [0, 1, 2]


def test_training_finds_what_a_dataset_failed_to_group_and_so_do_checks(cosmology, tmp_path):
    cubes = [one for seed in range(10) for one in universes(cosmology, seed)]
    bare(cubes, output=tmp_path / "dataset.h5")
    with h5py.File(tmp_path / "dataset.h5", "r+") as file:
        file["simulation"][:] = np.arange(30)
    (tmp_path / "run/checks").mkdir(parents=True)
    shutil.copy(tmp_path / "dataset.h5", tmp_path / "run/checks/copy.h5")
    run = hpcosmo.train(tmp_path / "dataset.h5", tmp_path / "run", **QUICK)
    assert run.cubes == {"test": 3, "copy": 3}
    assert run.scores == run.checks["copy"]


@given(st.lists(st.integers(0, 9), min_size=1, max_size=12), st.data())
def test_joining_keeps_groups_and_links(numbers, data):
    cube = st.integers(0, len(numbers) - 1)
    pairs = np.array(data.draw(st.lists(st.tuples(cube, cube), max_size=5)), int).reshape(-1, 2)
    found = joined(np.array(numbers), pairs)
    assert (found[pairs[:, 0]] == found[pairs[:, 1]]).all()
    assert len(set(zip(numbers, found, strict=True))) == len(set(numbers))
    assert len(set(found)) >= len(set(numbers)) - len(pairs)
