"""Names as text in figures. They may be the user's: long, and with any characters."""

import textwrap

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

_SYMBOLS = {"omega_m": "Ωm", "omega_b": "Ωb", "sigma_8": "σ8", "ln_1e10_a_s": "ln(10¹⁰ As)"}
_LONGEST_NAME = 60
FONT_SIZE = 10  # points
_POINTS_PER_INCH = 72


def symbol(name: str) -> str:
    return _SYMBOLS.get(name, name)


def short(name: str) -> str:
    """Its symbol, or the name itself. A very long one loses its middle."""
    name, half = symbol(name), _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


def width_of(text: str) -> float:
    """Of its longest line, in inches."""
    font = FontProperties(size=FONT_SIZE)
    widths = (
        text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
        for line in text.split("\n")
    )
    return max(widths) / _POINTS_PER_INCH


def fitted(text: str, inches: float) -> str:
    """Broken into lines of at most this width, and with no $ that would start a formula."""
    lines, characters = text, len(text)
    while characters > 1 and (width := width_of(lines)) > inches:
        characters = max(1, min(characters - 1, int(characters * inches / width)))
        lines = textwrap.fill(text, characters)
    return lines.replace("$", r"\$")
