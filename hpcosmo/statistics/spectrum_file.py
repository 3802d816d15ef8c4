"""hpcosmo's spectrum files: `# name = value` lines, then k, P and the number of modes."""

import ast
import re
from contextlib import suppress
from pathlib import Path

from hpcosmo.core import __version__
from hpcosmo.core.text_table import open_text
from hpcosmo.statistics.shells import Spectrum

_TITLE = "power spectrum; lengths in Mpc/h; shot noise not subtracted"
_HEADER_CHARACTERS = 20_000


def format_spectrum(spectrum: Spectrum) -> str:
    known = {"box_size": spectrum.box_size, **spectrum.parameters, "matter": spectrum.matter}
    notes = {**spectrum.method, **known, "shot_noise": spectrum.shot_noise}
    lines = [
        f"# hpcosmo {__version__} {_TITLE}",
        *(f"# {name} = {value!r}" for name, value in notes.items() if value is not None),
        "# k[h/Mpc] P[(Mpc/h)^3] modes",
        *map("{:.9e} {:.9e} {:d}".format, spectrum.k, spectrum.power, spectrum.modes),
    ]
    return "\n".join(lines) + "\n"


def own_notes(path: Path) -> dict[str, object] | None:
    """The header of a file from `format_spectrum`; None for any other file."""
    with open_text(path) as file:
        text = file.read(_HEADER_CHARACTERS)
    if not re.search(rf"^\W*hpcosmo \S+ {_TITLE[:14]}", text, re.MULTILINE):
        return None
    notes = {}
    # A spreadsheet may have put the lines in quotes, and separators after them.
    for name, value in re.findall(r'^"?# (\w+) = (.*?)"?[,;|\s]*$', text, re.MULTILINE):
        notes[name] = value
        with suppress(ValueError, SyntaxError):
            notes[name] = ast.literal_eval(value)
    return notes
