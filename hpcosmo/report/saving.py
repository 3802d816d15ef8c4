"""A figure's last touches, and its bytes in each format."""

import io
from collections import defaultdict
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from hpcosmo.report.labels import FONT_SIZE, width_of

_STYLE = {
    "font.size": FONT_SIZE,
    "axes.titlesize": FONT_SIZE,
    "figure.titlesize": FONT_SIZE,
    "figure.dpi": 150,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.constrained_layout.w_pad": 0.07,
    "text.hinting": "no_hinting",  # so that labels have one size in every format
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "svg.hashsalt": "hpcosmo",  # the same figure gives the same bytes
}
_UNDATED: dict[str, dict[str, Any]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_PLAIN_NUMBERS = (1e-3, 1e5)
# In inches:
_TICK_GAP = 0.08
_LINE_HEIGHT = 0.17
_USUAL_NUMBER = 0.33  # the width of 0.25


def own_style() -> AbstractContextManager[None]:
    """To make and save figures in. A user's matplotlibrc might enlarge labels, or run LaTeX."""
    return style.context(["default", _STYLE])


def lay_out(figure: Figure) -> None:
    """Place the panels once for all formats, with ticks whose labels keep apart."""
    if (engine := figure.get_layout_engine()) is None:
        return
    for panel in figure.axes:
        _spell_out_exponents(panel.xaxis)
        _spell_out_exponents(panel.yaxis)
    _make_room(figure)
    engine.execute(figure)
    figure.set_layout_engine(None)
    for panel in figure.axes:
        _thin_ticks(panel, _TICK_GAP * figure.dpi)


def rendered(figure: Figure, form: str, mark: str) -> bytes:
    """As "pdf", "png" or "svg", with the mark in its metadata."""
    lay_out(figure)
    content = io.BytesIO()
    figure.savefig(content, format=form, metadata={"Creator": mark} | _UNDATED.get(form, {}))
    return content.getvalue()


def _make_room(figure: Figure) -> None:
    """Grow by what long labels and numbers take up, so that the panels keep their size."""
    by_row: dict[int, float] = defaultdict(float)
    by_column: dict[int, float] = defaultdict(float)
    for panel in figure.axes:
        if place := panel.get_subplotspec():
            row, column = place.rowspan.start, place.colspan.start
            numbers = max((width_of(one.get_text()) for one in panel.get_yticklabels()), default=0)
            left = _extra_lines(panel.get_ylabel()) + max(0, numbers - _USUAL_NUMBER)
            by_column[column] = max(by_column[column], left)
            by_row[row] = max(by_row[row], _extra_lines(panel.get_title() + panel.get_xlabel()))
    width, height = figure.get_size_inches()
    height += _extra_lines(figure.get_suptitle())
    figure.set_size_inches(width + sum(by_column.values()), height + sum(by_row.values()))


def _extra_lines(text: str) -> float:
    """Their height in inches."""
    return _LINE_HEIGHT * text.count("\n")


def _spell_out_exponents(axis: Axis) -> None:
    """A common factor at the end of an axis could run into its label or the title."""
    largest = max(map(abs, axis.get_view_interval()))
    plain = _PLAIN_NUMBERS[0] < largest < _PLAIN_NUMBERS[1]
    if not plain and isinstance(axis.get_major_formatter(), ScalarFormatter):
        axis.set_major_formatter("{x:.6g}")


def _thin_ticks(panel: Axes, gap: float) -> None:
    """Keep every nth number along x, with the least n that leaves a gap in pixels between them."""
    low, high = sorted(panel.get_xlim())
    shown = [one for one in panel.get_xticklabels() if low <= one.get_position()[0] <= high]
    if not shown or shown[0].get_rotation():  # names, which must all stay
        return
    boxes, step = [one.get_window_extent() for one in shown], 1
    while any(right.x0 - left.x1 < gap for left, right in pairwise(boxes[::step])):
        step += 1
    if step > 1:
        panel.set_xticks([one.get_position()[0] for one in shown[::step]])
