import re
from itertools import combinations

import numpy as np
import pytest
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from hpcosmo.estimators.registry import BUILT_IN
from hpcosmo.report import page
from hpcosmo.report.colours import colours_of
from hpcosmo.report.figures import draw_figures
from hpcosmo.report.metrics import Results
from hpcosmo.report.saving import own_style
from tests.report.made_up import MadeUpDataset, outcome
from tests.report.overlaps import collisions, drawn_labels

AWKWARD = r"_a $\frac$ <b>"
LONG = "WIDE MOMENTS OF MANY WAVELET MAPS " * 3


def results_of(targets, names, beside=(), training=False):
    """The check lists the estimators backwards, and lacks the first."""
    dataset = MadeUpDataset(targets)
    own, others = (
        [
            outcome(name, dataset, claimed=1 + n / 9, network=n % 3 == 1, seed=n)
            for n, name in enumerate(group)
        ]
        for group in (names, beside)
    )
    checks = {f"{AWKWARD} check {LONG}": others + own[:0:-1]} if beside else {}
    return Results(dataset, own, own if training else [], checks, others)


def figures_of(results):
    colours = colours_of(one.name for one in results.test + results.beside)
    return draw_figures(results, colours), colours


CROWDS = {
    "many estimators": lambda: results_of(
        ["omega_m", "sigma_8"],
        ["hybrid", AWKWARD, *(f"{LONG[: 14 * n]}{n}" for n in range(1, 8))],
        [f"{LONG[: 30 * n]}: hybrid" for n in range(1, 4)],
    ),
    "five targets": lambda: results_of(
        [f"{AWKWARD} {LONG[: 20 * n]}" for n in range(5)], ["a", LONG]
    ),
    "redshift": lambda: results_of(["redshift"], [LONG, AWKWARD], ["b: hybrid"], training=True),
}


@pytest.mark.parametrize("crowd", CROWDS)
def test_no_labels_overlap(crowd):
    with own_style():
        figures, _ = figures_of(CROWDS[crowd]())
        found = {name: collisions(figure) for name, figure in figures.items()}
    assert {name: pairs for name, pairs in found.items() if pairs} == {}


def test_overlaps_would_be_found():
    figure = Figure((2, 2), layout="constrained")
    for panel in figure.subplots(1, 2):
        panel.set_title("a title that is too wide")
    assert ("a title that is too wide",) * 2 in collisions(figure)


@pytest.fixture(scope="module")
def small():
    return results_of(["redshift"], ["hybrid", AWKWARD], ["other: hybrid"], training=True)


def test_each_estimator_keeps_its_colour(small):
    figures, colours = figures_of(small)
    hybrid, own, other = colours.values()

    def by_panel(name):
        """The estimators' colours among the lines, in the order of drawing."""
        lines = ([to_hex(line.get_color()) for line in one.lines] for one in figures[name].axes)
        return [[one for one in dict.fromkeys(found) if one in colours.values()] for found in lines]

    assert by_panel("predictions") == [[hybrid], [own]]
    assert by_panel("coverage") == by_panel("ranks") == [[hybrid, own], [other, own]]
    assert by_panel("redshifts") == [[hybrid], [own], [hybrid], [own], [], [own]]
    assert by_panel("corner_1") == [[hybrid, own]]
    assert by_panel("residuals") == [[hybrid]] * 2
    assert by_panel("curves") == [[own]]
    assert {to_hex(bar.get_facecolor()) for bar in figures["spread"].axes[0].patches} == {own}
    legend = figures["ranks"].legends[0]
    assert [to_hex(line.get_color()) for line in legend.get_lines()] == [hybrid, own, other]


def test_colours_are_distinct_and_ours_are_fixed():
    colours = colours_of([*(f"mine {n}" for n in range(12)), *BUILT_IN])
    pairs = combinations(np.array([to_rgb(one) for one in colours.values()]), 2)
    assert min(np.linalg.norm(one - other) for one, other in pairs) > 0.2
    assert colours_of(["hybrid"])["hybrid"] == colours["hybrid"]


def test_users_text_stays_text(small, monkeypatch):
    figures, colours = figures_of(small)
    shown = [text for text, _ in drawn_labels(figures["coverage"])]
    assert AWKWARD.replace("$", r"\$") in shown
    monkeypatch.setattr(page, "draw_figures", lambda *_: {})
    html, _ = page.render_report("<b>", small, "<b>")
    assert "<h1>&lt;b&gt;</h1>" in html
    assert len(re.findall(rf'{colours[AWKWARD]}"></span>_a \$\\frac\$ &lt;b&gt;</th>', html)) == 3


def test_the_page_says_when_the_likelihood_has_another_prior(monkeypatch):
    monkeypatch.setattr(page, "draw_figures", lambda *_: {})
    results = results_of(["omega_m"], ["likelihood", "hybrid"])
    assert "within flat bounds" in page.render_report("", results, "")[0]
    results.test[0].examples[0].ranges["omega_m"] = 0.1, 0.5
    assert "within flat bounds" not in page.render_report("", results, "")[0]
