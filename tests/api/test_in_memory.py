"""The whole job from Python, on arrays and simulations."""

import json
from dataclasses import replace

import numpy as np
import pytest

import hpcosmo
from hpcosmo import UserError
from hpcosmo.snapshots.gadget_hdf5 import write
from tests import support

AMPLITUDES = np.linspace(0.5, 1.1, 30)
QUICK = {"estimators": ["summaries"], "overrides": {"training.targets": ["sigma_8"]}}


def universe_at(cosmology, sigma_8, seed, redshift=0.0):
    cosmology = replace(cosmology, sigma_8=sigma_8)
    return hpcosmo.simulate(cosmology, 200, 16, seed, steps=2, redshift=redshift)


@pytest.fixture(scope="module")
def suite(cosmology):
    return [universe_at(cosmology, value, seed) for seed, value in enumerate(AMPLITUDES)]


@pytest.fixture(scope="module")
def model(suite):
    return hpcosmo.train(hpcosmo.preprocess(suite, grid=8), **QUICK).model


def test_every_kind_of_source_gives_the_same_prediction(cosmology, model, tmp_path):
    universe = universe_at(cosmology, 0.95, seed=99)
    write(tmp_path / "s.hdf5", universe, {})
    untouched, found = universe.positions.copy(), model.predict(universe)
    assert abs(found["sigma_8"]["value"] - 0.95) < 3 * found["sigma_8"]["error"]
    assert found["sigma_8"]["value"] > 0.9
    assert model.predict(universe.positions, box_size=200, redshift=0, h=cosmology.h) == found
    model.save(tmp_path / "model.npz")
    assert hpcosmo.load_model(tmp_path / "model.npz").predict(tmp_path / "s.hdf5") == found
    np.testing.assert_array_equal(universe.positions, untouched)


def test_a_dataset_stores_the_named_summaries_and_cleans_up(suite):
    dataset = hpcosmo.preprocess(suite[:3], grid=8)
    named = hpcosmo.summaries(suite[2].positions, 200)
    assert list(named) == dataset.summary_names
    np.testing.assert_array_equal(
        support.arrays_in(dataset.path)["summaries"][2], [*named.values()]
    )
    theta, x = dataset.tensors(["sigma_8"])
    np.testing.assert_allclose(theta[:, 0], AMPLITUDES[:3], rtol=1e-6)
    np.testing.assert_allclose(x[2], [*named.values()], rtol=1e-6)
    path = dataset.path
    del dataset
    assert not path.exists()


def test_a_summarys_name_says_what_it_holds():
    """A weak wave at the centre of band 5 has the variance A²/2, all in that band."""
    amplitude, lattice = 0.01, np.indices((16,) * 3).reshape(3, -1).T.astype(float)
    wave = 1 + amplitude * np.cos(2 * np.pi * 4 / 16 * lattice[:, 0]).reshape((16,) * 3)
    found = hpcosmo.Cube(wave.astype(np.float32), None, 16.0).summaries
    for name, slope in {
        "log": 1 / 1.1,
        "voids": 1 / 1.1**2,
        "overdense": 1 / 3,
        "root": 0.5,
    }.items():
        assert np.exp(found[f"power_{name}_5"]) == pytest.approx((slope * amplitude) ** 2 / 2, 1e-2)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"redshift": 0.5}, "its redshift is 0.5"),
        ({"w_0": -0.6}, "its w_0 is -0.6"),
        ({"w_a": 0.3}, "its w_a is 0.3"),
        ({"m_nu": 0.9}, "its m_nu is 0.9"),
        ({"omega_k": 0.1}, "its omega_k is 0.1"),
        ({"omega_b": 0.2}, "its omega_b is 0.2"),
    ],
)
def test_physics_unlike_the_trainings_is_refused(suite, model, stated, cause):
    with pytest.raises(UserError, match=cause):
        model.predict(suite[0].positions, 200, **{"redshift": 0} | stated)
    if "redshift" not in stated:
        with pytest.raises(UserError, match=cause):
            hpcosmo.load_model().predict(np.zeros((32**3, 3)), 64, redshift=0, **stated)


def test_a_model_that_does_not_know_its_redshift_must_be_told(cosmology, suite):
    positions, labels = [one.positions for one in suite], {"sigma_8": AMPLITUDES}
    dataset = hpcosmo.preprocess(positions, grid=8, box_size=200, params=labels)
    model = hpcosmo.train(dataset, **QUICK).model
    with pytest.raises(UserError, match="--trained-at redshift"):
        model.predict(suite[9])
    told = model.trained_at(redshift=0)
    assert told.predict(suite[9]) == model.predict(positions[9], 200)
    with pytest.raises(UserError, match="states no redshift"):
        told.predict(positions[9], 200)
    with pytest.raises(UserError, match=r"its redshift is 0\.5"):
        told.predict(universe_at(cosmology, 0.8, 50, redshift=0.5))


def test_refused_snapshots_cost_a_batch_only_their_own_results(suite, model, tmp_path):
    model.save(tmp_path / "model.npz")
    spoiled = replace(suite[2], positions=suite[2].positions * np.float32(np.nan))
    universes = {"a": suite[7], "b": replace(suite[1], redshift=1.0), "c": spoiled, "e": suite[20]}
    for name, universe in universes.items():
        write(tmp_path / name, universe, {})
    arguments = "predict", "model.npz", *"abcde", "--json", "--samples", "chain"
    result = support.hpcosmo(*arguments, cwd=tmp_path, ranks=2, status=2)
    expected = [model.predict(suite[7]), None, None, None, model.predict(suite[20])]
    assert json.loads(result.stdout) == expected
    for cause in ("b: its redshift", "c: has NaN", "d: no such file"):
        assert cause in result.stderr
    assert sorted(path.name for path in tmp_path.glob("*.txt")) == ["chain-1.txt", "chain-5.txt"]
