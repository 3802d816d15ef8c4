from dataclasses import replace

import numpy as np
import pytest

from hpcosmo.report import coverage_figures
from hpcosmo.report.chance import LEVELS, chance_band, share_below
from tests.report.made_up import MadeUpDataset, outcome

DATASET = MadeUpDataset(["omega_m", "sigma_8"], cubes=400)


def departures(draw, one):
    """By panel: +1 at each level where the curve is above the band that is drawn, and -1 below."""
    found = []
    for panel in draw({"test": [one]}, {one.name: "red"}).axes:
        x, y = panel.collections[0].get_paths()[0].vertices.T
        low, high = np.array([(y[x == level].min(), y[x == level].max()) for level in LEVELS]).T
        curve = panel.lines[-1].get_ydata()
        found.append(1 * (curve > high) - (curve < low))
    return np.array(found)


@pytest.mark.parametrize(("count", "most"), [(1, 1), (10, 0.975), (200, 0.965)])
def test_honest_curves_stay_in_the_band_19_times_in_20(count, most):
    low, high = chance_band(count)
    curves = np.array(list(map(share_below, np.random.default_rng(1).random((3000, count)))))
    assert 0.935 < np.all((low <= curves) & (curves <= high), axis=1).mean() <= most


@pytest.mark.parametrize(
    ("fault", "coverage", "low_ranks", "high_ranks"),
    [
        ({}, 0, 0, 0),
        ({"claimed": 0.5}, -1, 1, -1),
        ({"claimed": 2}, 1, -1, 1),
        ({"bias": 1}, -1, 1, 1),
        ({"bias": -1}, -1, -1, -1),
    ],
)
def test_each_fault_looks_as_the_page_says(fault, coverage, low_ranks, high_ranks):
    one = outcome("one", DATASET, **fault)
    assert departures(coverage_figures.coverage, one)[:, 25].tolist() == [coverage] * 3
    ranks = departures(coverage_figures.ranks, one)
    assert ranks[:, [10, 40]].tolist() == [[low_ranks, high_ranks]] * 2


def test_the_joint_panel_shows_what_the_marginals_miss():
    honest = outcome("one", DATASET)
    one = replace(honest, joint_levels=np.sqrt(honest.joint_levels))
    assert departures(coverage_figures.coverage, one)[:, 25].tolist() == [0, 0, -1]
