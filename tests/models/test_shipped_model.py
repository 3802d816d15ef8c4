"""The model that comes with the package, on fresh simulations."""

import json
from dataclasses import replace

import getdist
import numpy as np
import pytest

import hpcosmo as api
from hpcosmo.models.files import SHIPPED, resolve_model
from hpcosmo.models.prediction import mean_and_covariance
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo


def cosmology_at(omega_m=0.29, ln_1e10_a_s=3.1):
    return api.Cosmology.from_a_s(ln_1e10_a_s, omega_m=omega_m, omega_b=0.157 * omega_m)


@pytest.fixture(scope="module")
def universe():
    return api.simulate(cosmology_at(), 64, 64, seed=1)


@pytest.fixture
def predict(tmp_path):
    def of(universe):
        write(tmp_path / "snapshot.hdf5", universe, {})
        return api.load_model().predict(tmp_path / "snapshot.hdf5")

    return of


def test_is_small_and_saw_several_solvers():
    assert resolve_model(SHIPPED).stat().st_size < 5e6
    assert "p3m" in api.load_model().description.solvers


def test_errors_hold_and_shrink_in_other_boxes_and_samplings(predict):
    errors = []
    for box_size, particles, solver in [(66, 66, "p3m"), (64, 110, "cola"), (144, 144, "cola")]:
        options = {
            "solver": solver,
            "steps": 24,
            "mesh": 2 * box_size if solver == "p3m" else particles,
        }
        found = predict(api.simulate(cosmology_at(), box_size, particles, seed=2, **options))
        mean, covariance = mean_and_covariance(found)
        miss = mean - [0.29, cosmology_at().sigma_8]
        assert miss @ np.linalg.solve(covariance, miss) < 12
        assert not found["omega_m"]["at_bound"]
        errors.append(found["sigma_8"]["error"] / mean[1])
    assert 0.005 < errors[2] < 0.6 * errors[0] < 0.02


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda u: replace(u, redshift=0.1), "its redshift is 0.1"),
        (lambda u: replace(u, cosmology=replace(u.cosmology, h=0.6)), "its h is 0.6"),
        (lambda u: replace(u, cosmology=replace(u.cosmology, n_s=1.02)), "its n_s is 1.02"),
        (lambda u: replace(u, cosmology=replace(u.cosmology, omega_b=0.02)), "baryon_fraction"),
        (lambda u: replace(u, positions=u.positions[::2], velocities=u.velocities[::2]), "too few"),
        (
            lambda u: replace(u, positions=u.positions + u.velocities / 100),
            "far outside the training",
        ),
        (
            lambda u: replace(api.simulate(u.cosmology, 64, 64, redshift=2), redshift=0),
            "far outside the",
        ),
    ],
)
def test_refuses_what_it_would_get_wrong(predict, universe, change, cause):
    with pytest.raises(api.UserError, match=cause):
        predict(change(universe))


def test_a_slightly_other_h_widens_the_errors(predict, universe):
    other = replace(universe, cosmology=replace(universe.cosmology, h=0.693))
    assert predict(other)["omega_m"]["error"] > 1.01 * predict(universe)["omega_m"]["error"]


def test_an_estimate_at_the_priors_edge_is_a_limit(predict):
    found = predict(api.simulate(cosmology_at(0.37), 64, 64, seed=3))
    assert found["omega_m"]["value"] > 0.33
    assert found["omega_m"]["at_bound"]


def test_predict_needs_no_model_and_writes_samples_for_getdist(universe, tmp_path):
    write(tmp_path / "s.hdf5", universe, {})
    (tmp_path / SHIPPED).mkdir()  # a folder of that name must not stand in for the model
    output = hpcosmo("predict", "s.hdf5", "--json", "--samples", "chains/mine", cwd=tmp_path)
    mean, covariance = mean_and_covariance(json.loads(output.stdout)[0])
    samples = getdist.loadMCSamples(str(tmp_path / "chains/mine"), no_cache=True)
    assert samples.getParamNames().list() == ["omega_m", "sigma_8"]
    np.testing.assert_allclose(samples.getMeans(), mean, rtol=1e-3)
    np.testing.assert_allclose(samples.getCov(), covariance, rtol=0.05)
