"""Finding labels that collide, from where they are really drawn."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text

from hpcosmo.report.saving import rendered


def drawn_labels(figure, form="pdf"):
    """Each text that the saved figure shows, with its box as a fraction of the figure."""
    found, draw = {}, Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            box = text.get_window_extent(renderer).transformed(figure.transFigure.inverted())
            found[text] = text.get_text(), box.frozen()
        draw(text, renderer)

    with patch.object(Text, "draw", record):
        rendered(figure, form, "a test")
    return list(found.values())


def collisions(figure):
    """Labels over each other or past the edge, in the page or the PDF; and legends over panels."""
    found = []
    for form in ("png", "pdf"):
        labels = drawn_labels(figure, form)
        found += [(a, b) for (a, one), (b, two) in combinations(labels, 2) if one.overlaps(two)]
        found += [(text, "edge") for text, box in labels if min(box.min) < 0 or max(box.max) > 1]
    return found + [
        ("a legend", "a panel")
        for legend in figure.legends
        for panel in figure.axes
        if legend.get_window_extent().overlaps(panel.bbox)
    ]
