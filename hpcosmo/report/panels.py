"""Grids of panels that stay legible on a page."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpcosmo.report.labels import fitted

_MOST_COLUMNS = 5
_TITLE_WIDTH, _LABEL_WIDTH = 2.2, 1.8  # inches


def panel_grid(
    rows: int, columns: int, width: float = 3.0, height: float = 2.8
) -> tuple[Figure, np.ndarray]:
    """Panels by (row, column). A long row folds into several, and a lone column lies as a row."""
    if columns == 1 and rows > 1:
        figure, panels = panel_grid(1, rows, width, height)
        return figure, panels.T
    folds = -(-columns // _MOST_COLUMNS)
    across = -(-columns // folds)
    figure = Figure((max(width * across, 4.5), height * rows * folds), layout="constrained")
    grid = figure.add_gridspec(rows * folds, across)
    panels = np.empty((rows, columns), object)
    for row, column in np.ndindex(rows, columns):
        panels[row, column] = panel = figure.add_subplot(grid[row * folds * across + column])
        few_ticks(panel, 5)
    return figure, panels


def few_ticks(panel: Axes, intervals: int) -> None:
    panel.locator_params(nbins=intervals, steps=[1, 2, 5, 10])


def label_panel(panel: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """With plain text of any length."""
    panel.set_title(fitted(title, _TITLE_WIDTH))
    panel.set(xlabel=fitted(x, _LABEL_WIDTH), ylabel=fitted(y, _LABEL_WIDTH))
