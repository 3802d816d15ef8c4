import numpy as np
import pytest

from hpcosmo import UserError, bispectrum
from tests.statistics import direct

TAU = 2 * np.pi  # the fundamental mode of a box of side 1


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("edges", "mesh"), [([0, 1.5, 2, 3, 4], 24), ([1.7, 2.6, 4.2], 25)])
def test_equals_direct_summation(edges, mesh, weighted):
    rng = np.random.default_rng(0)
    positions = rng.random((6, 3)) ** 2
    weights = 1e25 * rng.random(6) if weighted else None
    shares = weights / weights.sum() if weighted else np.full(6, 1 / 6)
    found = bispectrum(2 * positions, 2, mesh, np.multiply(edges, TAU / 2), "pcs", weights)

    waves, lengths = direct.waves_within(edges[-1])
    terms = shares * np.exp(-1j * TAU * waves @ positions.T)  # by (mode, point)
    i, j, k = np.indices((6,) * 3)
    distinct = (i != j) & (j != k) & (i != k)
    triangles = direct.closed_triangles(waves, lengths, edges)
    assert list(map(tuple, found.shells)) == list(triangles)
    for row, sides in enumerate(triangles.values()):
        assert found.triangles[row] == sides.shape[1]
        np.testing.assert_allclose(found.k[row], lengths[sides].mean(axis=1) * TAU / 2)
        by_points = 2**6 * np.einsum("ti,tj,tk->ijk", *terms[sides]).real / sides.shape[1]
        assert found.bispectrum[row] == pytest.approx(by_points.sum(), abs=2e-4)
        assert found.shot_noise[row] == pytest.approx(by_points[~distinct].sum(), abs=2e-4)


def test_triangles_do_not_wrap_round_the_mesh():
    edges = [1, 2.5, 4]  # up to Nyquist
    found = bispectrum(np.zeros((1, 3)), 1, 8, np.multiply(edges, TAU))
    expected = direct.closed_triangles(*direct.waves_within(4), edges)
    assert found.triangles.tolist() == [sides.shape[1] for sides in expected.values()]


def test_three_waves_fill_one_row():
    positions = np.indices((32,) * 3).reshape(3, -1).T / 32
    waves, phases = np.array([(1, 0, 0), (2, 0, 3), (-3, 0, -3)]), np.array([0.3, 0.5, 0.2])
    weights = 1 + 0.2 * np.cos(TAU * positions @ waves.T + phases).sum(axis=1)
    found = bispectrum(positions, 1, 16, TAU * np.arange(1, 7), "pcs", weights)
    expected = 2 * 0.1**3 * np.cos(phases.sum()) * (found.shells == (0, 2, 3)).all(axis=1)
    np.testing.assert_allclose(found.bispectrum * found.triangles, expected, atol=1e-6)


@pytest.mark.parametrize("spread", [0, 1])
def test_the_noise_is_the_mean_of_poisson_samples(spread):
    rng = np.random.default_rng(1)
    weights = np.exp(spread * rng.normal(size=12))
    samples = [
        bispectrum(rng.random((12, 3)), 1, 12, TAU * np.array([1, 3, 5]), "pcs", weights)
        for _ in range(60)
    ]
    raw = np.array([one.bispectrum for one in samples])
    clean = raw - [one.shot_noise for one in samples]
    expected = (weights**3).sum() / weights.sum() ** 3
    for values, mean in (raw, expected), (clean, 0):
        errors = values.std(axis=0) / np.sqrt(len(values))
        assert (np.abs(values.mean(axis=0) - mean) < 3.5 * errors).all()
        assert (errors < 0.2 * expected).all()


def test_chosen_shells_and_threads_change_nothing(monkeypatch):
    positions, edges = np.random.default_rng(2).random((99, 3)), TAU * np.arange(1, 8, dtype="f4")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    every = bispectrum(positions, 1, 16, edges)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    some = bispectrum(positions, 1, 16, edges, shells=[(4, 1, 4), (1, 1, 1)])
    rows = [every.shells.tolist().index(triple) for triple in ([1, 4, 4], [1, 1, 1])]
    for name in ("k", "bispectrum", "triangles", "shot_noise", "shells"):
        np.testing.assert_allclose(getattr(some, name), getattr(every, name)[rows], rtol=1e-4)


@pytest.mark.parametrize(
    ("edges", "options", "cause"),
    [
        ([2], {}, "two or more"),
        ([3, 2], {}, "rising"),
        ([1, np.nan], {}, "rising"),
        ([1, 8.1], {}, "Nyquist"),
        ([1, 513], {"mesh": 2048}, "512 ×"),
        (np.linspace(1, 8, 130), {}, "limit is 128"),
        ([0.1, 0.9], {}, "no three"),
        ([1, 1.2], {}, "no three"),
        ([1, 2, 6, 7], {"shells": [(0, 0, 2)]}, r"shells \[0, 0, 2\]"),
        ([1, 2], {"shells": [(0, 0, 1)]}, "from 0 to 0"),
        ([1, 2], {"shells": [(0, 0)]}, "triples"),
        ([1, 2], {"weights": [1, 2]}, "shape"),
    ],
)
def test_bad_input_is_refused(edges, options, cause):
    with pytest.raises(UserError, match=cause):
        bispectrum(np.zeros((5, 3)), 1, k_edges=np.multiply(edges, TAU), **{"mesh": 16} | options)
