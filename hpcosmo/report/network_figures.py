"""Figures of what the networks learnt."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hpcosmo.report import published
from hpcosmo.report.colours import Colours
from hpcosmo.report.labels import short
from hpcosmo.report.legends import add_legend
from hpcosmo.report.metrics import Outcome
from hpcosmo.report.panels import label_panel, panel_grid

_SLICES = 8
_LINE_STYLES: dict[str, Any] = {"training": "--", "validation": "-"}
_PUBLISHED: dict[str, Any] = {"facecolor": "white", "edgecolor": "black", "linewidth": 0.8}


def learning_curves(networks: list[Outcome], colours: Colours) -> Figure:
    figure, panels = panel_grid(1, len(networks))
    for panel, outcome in zip(panels[0], networks, strict=True):
        epoch, *losses = outcome.model.state["learning_curve"].T
        for loss, style in zip(losses, _LINE_STYLES.values(), strict=True):
            panel.plot(epoch, loss, marker=".", linestyle=style, color=colours[outcome.name])
        label_panel(panel, short(outcome.name), "epoch", "L1 loss per sub-cube")
        panel.set_ylim(bottom=0)
    lines = (Line2D([], [], color="black", linestyle=style) for style in _LINE_STYLES.values())
    add_legend(figure, zip(_LINE_STYLES, lines, strict=True))
    return figure


def spread(networks: list[Outcome], colours: Colours) -> Figure:
    """A group of bars for each kind of spread, with the published one last."""
    targets, group = networks[0].targets, len(networks) + 2
    figure, panels = panel_grid(1, len(targets), width=3.6, height=1.4 + 0.5 * group)
    styles: list[tuple[str, dict[str, Any]]] = [
        (short(one.name), {"color": colours[one.name]}) for one in networks
    ]
    for column, (panel, name) in enumerate(zip(panels[0], targets, strict=True)):
        for row, (kind, papers) in enumerate(published.SPREAD.items()):
            bars = [
                (one.spread[kind][column], style)
                for one, (_, style) in zip(networks, styles, strict=True)
                if kind in one.spread
            ]
            bars += [(papers[name], _PUBLISHED)] if name in papers else []
            for place, (length, style) in enumerate(bars):
                y = row + (place - (len(bars) - 1) / 2) / group
                panel.bar_label(panel.barh(y, length, 0.85 / group, **style), fmt="%.2g", padding=3)
        panel.set_yticks(range(len(published.SPREAD)), list(published.SPREAD))
        panel.set_ylim(len(published.SPREAD) - 0.5, -0.5)
        panel.margins(x=0.5)
        label_panel(panel, short(name), "standard deviation")
    if any(name in papers for name in targets for papers in published.SPREAD.values()):
        styles.append(("published", _PUBLISHED))
    add_legend(figure, [(name, Patch(**style)) for name, style in styles])
    return figure


def patterns(by_network: dict[str, np.ndarray]) -> Figure:
    """Each network's inputs, by (unit, x, y, z), as a row of slices for each unit."""
    figure, panels = panel_grid(1, len(by_network), width=5.6, height=5.2)
    for panel, (name, inputs) in zip(panels[0], by_network.items(), strict=True):
        slices = inputs[:, :: max(1, inputs.shape[1] // _SLICES)]
        slices = slices / np.abs(slices).max(axis=(1, 2, 3), keepdims=True).clip(1e-30)
        framed = np.pad(slices, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
        picture = np.block([list(row) for row in framed])
        panel.imshow(picture, "RdBu_r", vmin=-1, vmax=1, interpolation="none")
        label_panel(panel, short(name), "slices along x", "units")
        panel.set(xticks=[], yticks=[])
    return figure
