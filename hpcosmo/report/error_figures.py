"""Figures of the estimates and their errors."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hpcosmo.dataset.reader import Dataset
from hpcosmo.estimators.scales import error_scale
from hpcosmo.report.colours import Colours
from hpcosmo.report.labels import short
from hpcosmo.report.legends import add_legend
from hpcosmo.report.metrics import Outcome, score
from hpcosmo.report.panels import label_panel, panel_grid

_MOST_PARAMETERS = 5


def predicted_against_true(outcomes: list[Outcome], colours: Colours) -> Figure:
    targets = outcomes[0].targets
    figure, panels = panel_grid(len(targets), len(outcomes))
    for column, outcome in enumerate(outcomes):
        for row, (name, scores) in enumerate(score(outcome).items()):
            panel: Axes = panels[row, column]
            truth = outcome.truth[:, row]
            panel.errorbar(
                truth, outcome.values[:, row], outcome.errors[:, row],
                fmt="o", markersize=3, elinewidth=0.5, color=colours[outcome.name],
            )  # fmt: skip
            panel.plot(*[[truth.min(), truth.max()]] * 2, color="0.3", linewidth=0.8)
            title = f"{short(outcome.name)}: {scores['mean_relative_error']:.2%}"
            label_panel(panel, title, f"true {short(name)}", f"predicted {short(name)}")
            if column:
                panel.sharey(panels[row, 0])
                panel.autoscale()
    return figure


def redshifts(parts: dict[str, list[Outcome]], colours: Colours) -> Figure:
    """A column for each estimator of the first part, and a row for each part of the cubes."""
    names = [outcome.name for outcome in next(iter(parts.values()))]
    figure, panels = panel_grid(len(parts), len(names))
    for row, (part, outcomes) in zip(panels, parts.items(), strict=True):
        by_name = {outcome.name: outcome for outcome in outcomes}
        for panel, name in zip(row, names, strict=True):
            if (outcome := by_name.get(name)) is None:  # it cannot take this check's cubes
                panel.set_axis_off()
                continue
            column = outcome.targets.index("redshift")
            truth = outcome.truth[:, column]
            panel.plot(truth, outcome.uncalibrated[:, column], "+", color="0.75")
            panel.plot(truth, outcome.values[:, column], ".", color=colours[name])
            panel.axline((0, 0), slope=1, color="0.3", linewidth=0.8)
            error = score(outcome)["redshift"]["mean_relative_error"]
            title = f"{short(name)}, {short(part)}: {error:.2%}"
            label_panel(panel, title, "true redshift", "predicted redshift")
    raw = Line2D([], [], color="0.75", marker="+", linestyle="")
    calibrated = Line2D([], [], color="black", marker=".", linestyle="")
    add_legend(figure, [("uncalibrated", raw), ("calibrated", calibrated)])
    return figure


def residuals(outcome: Outcome, dataset: Dataset, colours: Colours) -> Figure:
    """Against each parameter that varies, and against the family of the solver."""
    varying = [name for name, row in dataset.parameters.items() if np.ptp(row) > 1e-9]
    names = list(dict.fromkeys(outcome.targets + varying))[:_MOST_PARAMETERS]
    against = [(short(name), dataset.parameters[name][outcome.cubes]) for name in names]
    if dataset.solvers is not None:
        against.append(("solver", dataset.solvers[outcome.cubes]))
    height = 2.4 if dataset.solvers is None else 3.2
    figure, panels = panel_grid(len(outcome.targets), len(against), height=height)
    for row, target in enumerate(outcome.targets):
        percent = 100 / error_scale(target, outcome.truth[:, row])
        misses = percent * (outcome.values - outcome.truth)[:, row]
        for panel, (name, values) in zip(panels[row], against, strict=True):
            panel.errorbar(
                values, misses, percent * outcome.errors[:, row],
                fmt=".", elinewidth=0.4, color=colours[outcome.name],
            )  # fmt: skip
            panel.axhline(0, color="0.3", linewidth=0.8)
            label_panel(panel, x=name, y=f"miss in {short(target)} [%]")
            if values.dtype.kind == "U":
                families = list(dict.fromkeys(values))
                labels = [family.replace(", ", ",\n") for family in families]
                panel.set_xticks(families, labels, rotation=90, size=8)
    return figure
