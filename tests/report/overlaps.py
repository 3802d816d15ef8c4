"""Finding labels that collide, from where they are really drawn."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text

from hpcosmo.report.saving import lay_out


def drawn_labels(figure):
    """Each text that a drawing shows, with its box in pixels."""
    lay_out(figure)
    found, draw = {}, Text.draw

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            found[text] = text.get_text(), text.get_window_extent(renderer)
        draw(text, renderer)

    with patch.object(Text, "draw", record):
        figure.draw_without_rendering()
    return list(found.values())


def collisions(figure):
    """Labels over each other or past the figure's edge, and legends over panels."""
    labels, page = drawn_labels(figure), figure.bbox.padded(1)
    found = [(a, b) for (a, one), (b, other) in combinations(labels, 2) if one.overlaps(other)]
    found += [
        (text, "the edge")
        for text, box in labels
        if not (page.contains(*box.min) and page.contains(*box.max))
    ]
    return found + [
        ("a legend", "a panel")
        for legend in figure.legends
        for panel in figure.axes
        if legend.get_window_extent().overlaps(panel.bbox)
    ]
