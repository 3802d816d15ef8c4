"""Figures of what the networks learnt."""

import numpy as np
from matplotlib.figure import Figure

from hpcosmo.report import published
from hpcosmo.report.drawing import label, panel_grid
from hpcosmo.report.metrics import Outcome

_SLICES = 8


def learning_curves(networks: list[Outcome]) -> Figure:
    figure, panels = panel_grid(1, len(networks))
    for panel, outcome in zip(panels[0], networks, strict=True):
        epoch, training, validation = outcome.model.state["learning_curve"].T
        panel.plot(epoch, training, ".-", label="training")
        panel.plot(epoch, validation, ".-", label="validation")
        panel.set(title=outcome.name, xlabel="epoch", ylabel="L1 loss per sub-cube")
        panel.set_ylim(bottom=0)
        panel.legend()
    return figure


def spread(networks: list[Outcome]) -> Figure:
    targets = networks[0].targets
    figure, panels = panel_grid(1, len(targets), height=1.8 + 0.6 * len(networks))
    for column, (panel, name) in enumerate(zip(panels[0], targets, strict=True)):
        for kind, papers in published.SPREAD.items():
            bars = {one.name: one.spread[kind][column] for one in networks if kind in one.spread}
            bars |= {"published": papers[name]} if name in papers else {}
            labels = [f"{source}, {kind}" for source in bars]
            colours = ["0.7" if source == "published" else "C0" for source in bars]
            panel.bar_label(panel.barh(labels, bars.values(), color=colours), fmt=" %.2g")
        panel.set_xlabel(f"standard deviation of {label(name)}")
        panel.invert_yaxis()
        panel.margins(x=0.35)
    figure.set_figwidth(4.8 * len(targets))
    return figure


def patterns(by_network: dict[str, np.ndarray]) -> Figure:
    """Each network's inputs, by (unit, x, y, z), as a row of slices for each unit."""
    figure, panels = panel_grid(1, len(by_network), height=5.2)
    figure.set_figwidth(5.6 * len(by_network))
    for panel, (name, inputs) in zip(panels[0], by_network.items(), strict=True):
        slices = inputs[:, :: max(1, inputs.shape[1] // _SLICES)]
        slices = slices / np.abs(slices).max(axis=(1, 2, 3), keepdims=True).clip(1e-30)
        framed = np.pad(slices, [(0, 0), (0, 0), (0, 1), (0, 1)], constant_values=np.nan)
        panel.imshow(np.block([list(row) for row in framed]), "RdBu_r", vmin=-1, vmax=1)
        panel.set(title=name, xticks=[], yticks=[], xlabel="slices along x", ylabel="units")
    return figure
