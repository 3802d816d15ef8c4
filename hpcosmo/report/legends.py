"""Legends that cover nothing."""

from collections.abc import Iterable

from matplotlib.artist import Artist
from matplotlib.figure import Figure

from hpcosmo.report.labels import fitted, width_of

_HANDLE_WIDTH = 0.75  # inches, with the space around it
_WIDEST_ENTRY = 3.5  # inches


def add_legend(figure: Figure, entries: Iterable[tuple[str, Artist]]) -> None:
    """Below the panels, in as many columns as fit. The figure grows to hold it."""
    names, handles = zip(*entries, strict=True)
    width = figure.get_figwidth()
    texts = [fitted(name, min(_WIDEST_ENTRY, width - _HANDLE_WIDTH)) for name in names]
    columns = max(1, int(width / (max(map(width_of, texts)) + _HANDLE_WIDTH)))
    # The texts come afterwards, since matplotlib before 3.10 drops those that begin with _.
    legend = figure.legend(handles, [" "] * len(texts), loc="outside lower center", ncols=columns)
    for placeholder, text in zip(legend.get_texts(), texts, strict=True):
        placeholder.set_text(text)
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)
