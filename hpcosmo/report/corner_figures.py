"""Corner plots: each parameter's marginal posterior, and each pair's 68% and 95% regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from hpcosmo.cosmology.parameters import FACTS
from hpcosmo.inference.posterior import Posterior
from hpcosmo.report.densities import marginal_densities
from hpcosmo.report.labels import fitted, short
from hpcosmo.report.legends import add_legend
from hpcosmo.report.panels import few_ticks

Panels = dict[tuple[int, int], Axes]  # by the places of the parameters along x and y

_LEVELS = (0.95, 0.68)
_FAINTEST = 0.005  # of its peak: where a marginal may leave the panel
_MARGIN = 0.05  # of a panel's range
_LABEL_WIDTH = 1.4  # inches
_TRUTH: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.8}
_EXCLUDED = "0.88"


@dataclass(frozen=True)
class Layer:
    """One posterior in a corner plot."""

    name: str
    posterior: Posterior
    colour: str
    filled: bool = True


def one_posterior(posterior: Posterior) -> Figure:
    """With each parameter's mean and standard deviation, and the values that were held."""
    layer = Layer(
        "68% and 95% regions" if len(posterior.names) > 1 else "posterior", posterior, "C0"
    )
    figure, panels = _corner([layer], posterior.names, None)
    errors = np.sqrt(posterior.covariance.diagonal())
    for place, (mean, error) in enumerate(zip(posterior.mean, errors, strict=True)):
        panels[place, place].set_title(fitted(_with_error(mean, error), _LABEL_WIDTH))
    if posterior.held:
        # No-break spaces keep each name with its value.
        held = (f"{short(name)}\xa0=\xa0{value:g}" for name, value in posterior.held.items())
        figure.suptitle(fitted(f"Held: {', '.join(held)}", figure.get_figwidth() - 0.4))
    return figure


def against_truth(layers: Sequence[Layer], truth: Mapping[str, float]) -> Figure:
    """Several posteriors of the parameters whose true values are given."""
    return _corner(layers, list(truth), list(truth.values()))[0]


def _corner(
    layers: Sequence[Layer], names: list[str], truth: list[float] | None
) -> tuple[Figure, Panels]:
    figure, panels = _triangle(names)
    extents = np.array([_draw_layer(panels, layer, names) for layer in layers])
    entries: list[tuple[str, Artist]] = [(short(one.name), _handle(one)) for one in layers]
    if truth is not None:
        entries.append(("truth", Line2D([], [], **_TRUTH)))
    shaded = False
    for place, name in enumerate(names):
        along_x = [panel for (x, _), panel in panels.items() if x == place]
        along_y = [panel for (x, y), panel in panels.items() if y == place != x]
        shown = extents[:, place].ravel().tolist()
        if truth is not None:
            shown.append(truth[place])
            for line in [one.axvline for one in along_x] + [one.axhline for one in along_y]:
                line(truth[place], **_TRUTH)
        margin = _MARGIN * (np.ptp(shown) or abs(shown[0]) or 1)
        low, high = min(shown) - margin, max(shown) + margin
        lowest, highest = _prior_bounds(layers, name)
        for start, end in ((low, lowest), (highest, high)):
            if start < end:
                shaded = True
                for span in [one.axvspan for one in along_x] + [one.axhspan for one in along_y]:
                    span(start, end, color=_EXCLUDED, linewidth=0, zorder=0)
        along_x[0].set_xlim(low, high)
        for panel in along_y:
            panel.set_ylim(low, high)
    if shaded:
        entries.append(("outside the prior", Patch(color=_EXCLUDED)))
    add_legend(figure, entries)
    figure.align_labels()
    return figure, panels


def _triangle(names: list[str]) -> tuple[Figure, Panels]:
    count, labels = len(names), [_axis_label(name) for name in names]
    side = max(1.7 * count + 0.9, 5.4)
    figure = Figure((side, side if count > 1 else 0.7 * side), layout="constrained")
    grid = figure.add_gridspec(count, count)
    panels: Panels = {}
    for y in range(count):
        for x in range(y + 1):
            panel = panels[x, y] = figure.add_subplot(grid[y, x], sharex=panels.get((x, x)))
            few_ticks(panel, 4)
            panel.tick_params(labelbottom=y == count - 1, labelleft=x == 0, labelsize=9)
            if y == count - 1:
                panel.set_xlabel(labels[x])
            if x == y:
                panel.set(ylim=(0, 1.08), yticks=[])
            elif x == 0:
                panel.set_ylabel(labels[y])
    return figure, panels


def _draw_layer(panels: Panels, layer: Layer, names: list[str]) -> np.ndarray:
    """Returns the range that it takes up, by (parameter, end). Without a density it is a point."""
    posterior, colour = layer.posterior, layer.colour
    singles, pairs = marginal_densities(posterior, names)
    means = posterior.mean[[posterior.names.index(name) for name in names]]
    extents = np.c_[means, means]
    for (x, y), panel in panels.items():
        if x == y and x in singles:
            values, density = singles[x].x, singles[x].P
            panel.plot(values, density, color=colour)
            extents[x] = values[density > _FAINTEST][[0, -1]]
        elif x == y:
            panel.axvline(means[x], color=colour)
        elif (x, y) in pairs:
            pair = pairs[x, y]
            levels = np.unique(pair.getContourLevels(_LEVELS))
            panel.contour(pair.x, pair.y, pair.P, levels, colors=colour, linewidths=[0.7, 1.3])
            if layer.filled:
                shades = [to_rgba(colour, 0.2), to_rgba(colour, 0.5)]
                panel.contourf(pair.x, pair.y, pair.P, [*levels, 2 * pair.P.max()], colors=shades)
        else:
            panel.plot(means[x], means[y], "o", color=colour)
    return extents


def _prior_bounds(layers: Sequence[Layer], name: str) -> tuple[float, float]:
    """The widest among the layers that have any."""
    bounds = np.array([layer.posterior.ranges[name] for layer in layers])
    lows, highs = (ends[np.isfinite(ends)] for ends in bounds.T)
    return min(lows, default=-np.inf), max(highs, default=np.inf)


def _handle(layer: Layer) -> Artist:
    if layer.filled:
        return Patch(facecolor=to_rgba(layer.colour, 0.5), edgecolor=layer.colour)
    return Line2D([], [], color=layer.colour)


def _axis_label(name: str) -> str:
    return f"${FACTS[name].latex}$" if name in FACTS else fitted(short(name), _LABEL_WIDTH)


def _with_error(value: float, error: float) -> str:
    """To two significant digits of the error."""
    if not error > 1e-12 * abs(value):
        return f"{value:g}"
    exponent = int(np.floor(np.log10(max(abs(value), error))))
    if abs(exponent) > 4:
        return f"({_with_error(value / 10.0**exponent, error / 10.0**exponent)}) ×\xa01e{exponent}"
    decimals = max(0, 1 - int(np.floor(np.log10(error))))
    return f"{value:.{decimals}f} ±\xa0{error:.{decimals}f}"
