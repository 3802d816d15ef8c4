"""The hybrid on grids: coarser summaries, other boxes, and the likelihood beside it."""

import numpy as np
import pytest

import hpcosmo
from hpcosmo.models.applicability import Terms


def lognormal(rng, width, grid=16):
    """A smooth field, whose log has a spread of about `width` in any box."""
    k = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(grid)] * 3, sparse=True)
    window = np.exp(-sum(one**2 for one in k) / 2)
    field = np.fft.ifftn(np.fft.fftn(rng.normal(size=(grid,) * 3)) * window).real
    density = np.exp(width * field / np.sqrt(np.mean(window**2)))
    return (density / density.mean()).astype(np.float32)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("grids") / "grids.npy"
    widths = rng.uniform(0.5, 1.0, 150)
    np.save(path, [lognormal(rng, width) for width in widths])
    reading = hpcosmo.ReadOptions(box_size=100, scheme="cic")
    dataset = hpcosmo.preprocess(path, params={"width": widths}, reading=reading)
    dataset.particles[:] = 16**3  # so that it learns other boxes too
    changes = {"training.targets": ["width"], "convnet.epochs": 1, "convnet.width": 2}
    return hpcosmo.train(dataset, estimators=["hybrid"], overrides=changes, score=False).model


def estimate(model, density):
    side = len(density) / 16
    return model.estimate(hpcosmo.Cube(density, None, 100 * side), Terms(volume=side**3))


def test_a_fault_on_the_finest_scale_gets_coarser_summaries(model):
    density = lognormal(np.random.default_rng(1), 0.7)
    lattice = 1 + 0.4 * (-1) ** np.indices(density.shape).sum(axis=0)
    clean, marked = (estimate(model, one) for one in (density, density * lattice.astype("f4")))
    assert "conv-net" in clean.posterior.summaries
    assert "smoothing by 6.25 Mpc/h" in marked.posterior.summaries
    assert not marked.misfit
    assert abs(marked.values - 0.7) < 3 * marked.errors
    assert marked.errors > clean.errors


def test_a_fault_on_every_scale_is_refused(model):
    density = lognormal(np.random.default_rng(1), 0.7)
    density[:8] = 1
    assert "far outside the training set" in estimate(model, density).misfit


def test_errors_follow_the_box_and_hold(model):
    rng, errors = np.random.default_rng(2), {}
    for grid in (10, 16, 32):
        found = [estimate(model, lognormal(rng, 0.7, grid)) for _ in range(8)]
        errors[grid] = np.mean([one.errors for one in found])
        assert not any(one.misfit for one in found)
        assert np.sqrt(np.mean([(one.values - 0.7) ** 2 for one in found])) < 1.5 * errors[grid]
    assert errors[10] > 1.5 * errors[16] > 2 * errors[32]


def test_the_likelihood_has_the_suites_prior_unless_it_follows_the_paper(tiny_run):
    dataset = hpcosmo.open_dataset(tiny_run / "dataset.h5")
    cube = dataset.cube(0)
    hybrid, likelihood = (
        hpcosmo.load_model(tiny_run, name).predict_cube(cube) for name in ("hybrid", "likelihood")
    )
    assert hybrid["omega_m"]["prior"] == likelihood["omega_m"]["prior"] == [0.25, 0.35]
    assert hybrid["sigma_8"]["prior"] == likelihood["sigma_8"]["prior"]
    paper = {"likelihood.match_solver": False}
    run = hpcosmo.train(dataset, estimators=["likelihood"], overrides=paper, score=False)
    assert "prior" not in run.model.predict_cube(cube)["omega_m"]
