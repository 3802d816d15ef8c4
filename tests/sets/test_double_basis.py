import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score

from hpcosmo import UserError
from hpcosmo.sets import CosineProjection, DoubleBasisRegressor
from hpcosmo.sets.cosine_basis import basis_indices
from tests.support import python


def blobs(count, seed=0):
    """Sets of points about a centre and with a width, which are the targets."""
    rng = np.random.default_rng(seed)
    targets = rng.uniform([0.3, 0.05], [0.7, 0.15], (count, 2))
    return [rng.normal(*pair, (rng.integers(100, 300), 2)) for pair in targets], targets


def test_the_papers_basis_has_3443_functions():
    assert len(basis_indices(3, 18.0)) == 3443


@given(st.integers(1, 4), st.floats(0.5, 6), st.integers(1, 700))
def test_projection_is_the_mean_of_each_cosine(dimensions, radius, count):
    points = np.random.default_rng(count).random((count, dimensions))
    projection = CosineProjection(radius, bounds=(0, 1)).fit([points])
    alphas = projection.indices_
    factors = np.where(alphas, 2**0.5, 1) * np.cos(np.pi * alphas * points[:, None])
    found, of_nothing = projection.transform([points, []])
    np.testing.assert_allclose(found, factors.prod(axis=2).mean(axis=0), atol=2e-5)
    assert of_nothing.tolist() == [1] + [0] * (len(alphas) - 1)


DENSE = """
import json
import numpy as np
from mpi4py import MPI
from sklearn.linear_model import Ridge
from hpcosmo.sets import DoubleBasisRegressor

rng = np.random.default_rng(0)
targets = rng.uniform(1, 4, (700, 2))
sets = [rng.beta(*pair, (50, 2)) for pair in targets]
model = DoubleBasisRegressor(4, 450, alpha=0.1).fit(sets, targets, comm=MPI.COMM_WORLD)
features = model.random_features(sets).astype(float)
dense = Ridge(0.1).fit(features, targets).predict(features)
if MPI.COMM_WORLD.rank == MPI.COMM_WORLD.size - 1:
    print(json.dumps([np.abs(model.predict(sets) - dense).max(), model.bandwidth_]))
"""


def test_equals_a_dense_ridge_on_any_ranks():
    misses, bandwidths = np.transpose(
        [json.loads(python(DENSE, ranks=n).stdout) for n in (1, 2, 3)]
    )
    assert misses.max() < 1e-3
    assert len(set(bandwidths)) == 1


def test_approaches_exact_kernel_ridge():
    sets, targets = blobs(150)
    coefficients = CosineProjection(4).fit_transform(sets).astype(float)
    kernel = np.exp(-((coefficients[:, None] - coefficients) ** 2).sum(axis=2) / (2 * 2.0**2))
    centring = np.eye(150) - 1 / 150  # which leaves the intercept unpenalised
    kernel, centred = centring @ kernel @ centring, centring @ targets
    exact = KernelRidge(0.5, kernel="precomputed").fit(kernel, centred).predict(kernel)
    misses = []
    for count in (20, 200, 3000):
        model = DoubleBasisRegressor(4, count, bandwidth=2.0, alpha=0.5).fit(sets, targets)
        misses.append(np.std(centring @ model.predict(sets) - exact) / centred.std())
    assert misses[0] > 2 * misses[1] > 4 * misses[2]
    assert misses[2] < 0.02


def test_learns_in_cross_validation():
    sets, targets = blobs(240)
    model = clone(DoubleBasisRegressor(n_features=300))
    assert cross_val_score(model, sets, targets[:, 1], cv=2).min() > 0.9


@pytest.mark.parametrize(
    ("sets", "targets", "cause"),
    [
        ([[1.0, np.nan], [1, 2]], [1, 2], "set 0 has NaN"),
        ([np.ones((3, 2)), np.ones((3, 3))], [1, 2], "set 1 has 3 dimensions"),
        ([[1, 2], [3, 4]], [1, 2, 3], "2 sets, but y has 3"),
        ([[1, 2]], [1], "none to train on"),
    ],
)
def test_bad_input(sets, targets, cause):
    with pytest.raises(UserError, match=cause):
        DoubleBasisRegressor().fit(sets, targets)
