"""Figures of the estimates and their errors."""

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from hpcosmo.dataset.reader import Dataset
from hpcosmo.estimators.scales import error_scale
from hpcosmo.report.drawing import label, panel_grid
from hpcosmo.report.metrics import Outcome, score

_CONTOUR_CUBES = 3
_MOST_PARAMETERS = 5


def predicted_against_true(outcomes: list[Outcome]) -> Figure:
    targets = outcomes[0].targets
    figure, panels = panel_grid(len(targets), len(outcomes))
    for column, outcome in enumerate(outcomes):
        for row, (name, scores) in enumerate(score(outcome).items()):
            panel: Axes = panels[row, column]
            truth = outcome.truth[:, row]
            panel.errorbar(
                truth, outcome.values[:, row], outcome.errors[:, row],
                fmt="o", markersize=3, elinewidth=0.5, color=f"C{column}",
            )  # fmt: skip
            panel.plot(*[[truth.min(), truth.max()]] * 2, color="0.3", linewidth=0.8)
            panel.set_title(f"{label(outcome.name)}: {scores['mean_relative_error']:.2%}")
            panel.set(xlabel=f"true {label(name)}", ylabel=f"predicted {label(name)}")
            if column:
                panel.sharey(panels[row, 0])
                panel.autoscale()
    return figure


def redshifts(parts: dict[str, list[Outcome]]) -> Figure:
    """A column for each estimator of the first part, and a row for each part of the cubes."""
    names = [outcome.name for outcome in next(iter(parts.values()))]
    figure, panels = panel_grid(len(parts), len(names))
    for row, (part, outcomes) in zip(panels, parts.items(), strict=True):
        for outcome in (one for one in outcomes if one.name in names):
            panel, column = row[names.index(outcome.name)], outcome.targets.index("redshift")
            truth, error = (
                outcome.truth[:, column],
                score(outcome)["redshift"]["mean_relative_error"],
            )
            panel.plot(
                truth, outcome.uncalibrated[:, column], ".", color="0.7", label="uncalibrated"
            )
            panel.plot(truth, outcome.values[:, column], ".", color="C0", label="calibrated")
            panel.axline((0, 0), slope=1, color="0.3", linewidth=0.8)
            panel.set_title(label(f"{outcome.name}, {part}: {error:.2%}"), size=10)
            panel.set(xlabel="true redshift", ylabel="predicted redshift")
    panels[0, 0].legend()
    return figure


def coverage(parts: dict[str, list[Outcome]]) -> Figure:
    targets = next(iter(parts.values()))[0].targets
    figure, panels = panel_grid(len(targets), len(parts))
    claimed = np.linspace(0, 1, 51)
    names = list(dict.fromkeys(one.name for outcomes in parts.values() for one in outcomes))
    for column, (part, outcomes) in enumerate(parts.items()):
        noise = 2 * np.sqrt(claimed * (1 - claimed) / len(outcomes[0].cubes))
        for row, panel in enumerate(panels[:, column]):
            panel.fill_between(claimed, claimed - noise, claimed + noise, color="0.88")
            for outcome in outcomes:
                pulls = np.abs(outcome.values - outcome.truth)[:, row] / outcome.errors[:, row]
                found = np.mean(pulls[:, None] <= ndtri(0.5 + claimed / 2), axis=0)
                colour = f"C{names.index(outcome.name)}"
                panel.plot(claimed, found, color=colour, label=label(outcome.name))
            panel.set(title=f"{label(targets[row])}, {label(part)}", xlim=(0, 1), ylim=(0, 1))
            panel.set(xlabel="claimed coverage", ylabel="found")
    handles = {line.get_label(): line for panel in panels[0] for line in panel.lines}
    figure.legend(handles=handles.values(), loc="outside upper center", ncols=min(3, len(handles)))
    return figure


def residuals(outcome: Outcome, dataset: Dataset) -> Figure:
    """Against each parameter that varies, and against the family of the solver."""
    varying = [name for name, row in dataset.parameters.items() if np.ptp(row) > 1e-9]
    names = list(dict.fromkeys(outcome.targets + varying))[:_MOST_PARAMETERS]
    against = {label(name): dataset.parameters[name][outcome.cubes] for name in names}
    if dataset.solvers is not None:
        against["solver"] = dataset.solvers[outcome.cubes]
    figure, panels = panel_grid(len(outcome.targets), len(against), height=2.6)
    figure.set_figwidth(min(figure.get_figwidth(), 13))
    for row, target in enumerate(outcome.targets):
        percent = 100 / error_scale(target, outcome.truth[:, row])
        misses = percent * (outcome.values - outcome.truth)[:, row]
        for panel, (name, values) in zip(panels[row], against.items(), strict=True):
            panel.errorbar(
                values, misses, percent * outcome.errors[:, row], fmt=".", elinewidth=0.4
            )
            panel.axhline(0, color="0.3", linewidth=0.8)
            panel.set_xlabel(name)
            if values.dtype.kind == "U":
                setp(panel.get_xticklabels(), rotation=30, horizontalalignment="right")
        panels[row, 0].set_ylabel(f"miss in {label(target)} [%]")
    return figure


def contours(outcomes: list[Outcome]) -> Figure:
    """68% and 95% regions of the first two targets, for the first cubes."""
    figure, panels = panel_grid(1, min(_CONTOUR_CUBES, len(outcomes[0].cubes)))
    angles = np.linspace(0, 2 * np.pi, 100)
    circle = np.array([np.cos(angles), np.sin(angles)])
    for cube, panel in enumerate(panels[0]):
        for colour, outcome in enumerate(outcomes):
            shape = np.linalg.cholesky(outcome.covariances[cube, :2, :2]) @ circle
            for level in (0.68, 0.95):
                ring = outcome.values[cube, :2, None] + np.sqrt(-2 * np.log(1 - level)) * shape
                name = label(outcome.name) if level == 0.68 else None
                panel.fill(*ring, color=f"C{colour}", alpha=0.25, label=name)
        panel.plot(*outcome.truth[cube, :2], "k+", markersize=10, label="truth")
        panel.set(xlabel=label(outcome.targets[0]), ylabel=label(outcome.targets[1]))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure
