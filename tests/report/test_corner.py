import logging
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest

from hpcosmo.core.errors import UserError
from hpcosmo.inference.posterior import Posterior
from hpcosmo.report.corner import draw_posterior, require_free_plot
from hpcosmo.report.corner_figures import one_posterior
from hpcosmo.report.densities import marginal_densities
from hpcosmo.report.saving import own_style
from tests.report.overlaps import collisions, drawn_labels
from tests.support import launch


def posterior_of(ranges, samples, **rest):
    count = len(samples)
    return Posterior(ranges, samples, np.full(count, 1 / count), np.zeros(count), **rest)


@pytest.fixture(scope="module")
def at_bound():
    """Ωm is half a Gaussian that peaks at its prior's upper bound."""
    normal = np.random.default_rng(0).standard_normal((8000, 2))
    samples = np.c_[0.5 - 0.03 * abs(normal[:, 0]), 0.8 + 0.01 * normal[:, 1]]
    ranges = {"omega_m": (0.1, 0.5), "sigma_8": (0.6, 1.0)}
    return posterior_of(ranges, samples, held={"h": 0.6711, "redshift": 0})


@pytest.mark.parametrize(
    ("name", "start"), [("a.pdf", b"%PDF"), ("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml")]
)
def test_a_plot_replaces_only_one_of_the_same_origin(at_bound, tmp_path, name, start):
    path = tmp_path / "new folder" / name
    draw_posterior(at_bound, path, "abc")
    first = path.read_bytes()
    assert first.startswith(start)
    require_free_plot(path, "abc")
    with pytest.raises(UserError, match="would be overwritten"):
        draw_posterior(at_bound, path, "ab")
    assert path.read_bytes() == first


def test_a_bad_path_is_refused_beforehand(tmp_path):
    (tmp_path / "mine.pdf").write_text("%PDF of the user's")
    (tmp_path / "folder.pdf").mkdir()
    causes = {
        "a.jpg": r"\.pdf, \.png or \.svg",
        "a": r"\.pdf, \.png or \.svg",
        "mine.pdf": "would be overwritten",
        "folder.pdf": "not a regular file",
        "mine.pdf/a.pdf": "cannot be written",
    }
    for name, cause in causes.items():
        with pytest.raises(UserError, match=cause):
            require_free_plot(tmp_path / name, "abc")


def test_densities_end_at_the_bound_without_sagging(at_bound):
    singles, pairs = marginal_densities(at_bound, at_bound.names)
    assert singles[0].x[-1] == pytest.approx(0.5) == pairs[0, 1].x[-1]
    expected = np.exp(-(((singles[0].x - 0.5) / 0.03) ** 2) / 2)
    assert np.allclose(singles[0].P, expected, atol=0.06)


def test_contours_hold_their_shares_of_weighted_samples():
    """Flat draws, weighted to a Gaussian."""
    flat = np.random.default_rng(1).uniform(-4, 4, (20_000, 2))
    weights = np.exp(-(flat**2).sum(axis=1) / 2)
    ranges = dict.fromkeys("ab", (-np.inf, np.inf))
    posterior = replace(posterior_of(ranges, flat), weights=weights / weights.sum())
    lines = one_posterior(posterior).axes[1].collections[0]
    radii = [np.hypot(*path.vertices.T).mean() for path in lines.get_paths()]
    assert radii == pytest.approx(np.sqrt(-2 * np.log([0.05, 0.32])), rel=0.04)


def test_the_figure_states_the_values_the_bound_and_what_was_held(at_bound):
    texts = {text.replace("\xa0", " ") for text, _ in drawn_labels(one_posterior(at_bound))}
    assert {"Held: h = 0.6711, redshift = 0", "0.476 ± 0.018", "outside the prior"} <= texts


@pytest.mark.parametrize("count", [1, 5])
def test_long_names_and_awkward_numbers_keep_apart(count):
    names = [f"_{n} $\\frac$ <b> {'W' * 15} of the central galaxy's halo" for n in range(count)]
    means, errors = [3e14, 0.31234, -2e-9, 1e4, 1][:count], [1e11, 1e-5, 1e-10, 3e3, 0][:count]
    samples = np.random.default_rng(2).normal(means, errors, (500, count))
    held = {f"{name} held": 1.5 for name in names}
    posterior = posterior_of(dict.fromkeys(names, (-np.inf, np.inf)), samples, held=held)
    with own_style():
        assert collisions(one_posterior(posterior)) == []


def test_drawing_leaves_the_session_alone(at_bound, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        draw_posterior(at_bound, tmp_path / "styled.svg", "abc")
        assert matplotlib.rcParams["font.size"] == 30
    draw_posterior(at_bound, tmp_path / "plain.svg", "abc")
    assert (tmp_path / "styled.svg").read_bytes() == (tmp_path / "plain.svg").read_bytes()
    assert not logging.getLogger().handlers
    assert capsys.readouterr() == ("", "")


def test_nothing_heavy_loads_until_a_plot_is_drawn():
    code = "import sys, hpcosmo.cli, hpcosmo.report.corner; print(*sys.modules)"
    assert not {"getdist", "matplotlib"} & set(launch([sys.executable, "-c", code]).stdout.split())
