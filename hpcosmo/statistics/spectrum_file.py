"""hpcosmo's files of spectra and bispectra: `# name = value` lines, then a table."""

import ast
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from hpcosmo.core import __version__
from hpcosmo.core.text_table import open_text
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.triangle_bins import Bispectrum

POWER, BISPECTRUM = "power spectrum", "bispectrum"  # as a file's first line names them
_HEADER_CHARACTERS = 20_000


def format_result(result: Spectrum | Bispectrum) -> str:
    return format_spectrum(result) if isinstance(result, Spectrum) else format_bispectrum(result)


def format_spectrum(spectrum: Spectrum) -> str:
    columns = {"k[h/Mpc]": spectrum.k, "P[(Mpc/h)^3]": spectrum.power, "modes": spectrum.modes}
    if spectrum.multipoles:
        columns |= {f"P{ell}[(Mpc/h)^3]": spectrum.multipoles[ell] for ell in (2, 4)}
        columns["P4_noise[(Mpc/h)^3]"] = spectrum.multipole_noise[4]
    return _format(POWER, spectrum, {"shot_noise": spectrum.shot_noise}, columns)


def format_bispectrum(found: Bispectrum) -> str:
    columns = {
        **{f"k{side + 1}[h/Mpc]": found.k[:, side] for side in range(3)},
        "B[(Mpc/h)^6]": found.bispectrum,
        "shot_noise[(Mpc/h)^6]": found.shot_noise,
        "triangles": found.triangles,
        **{f"shell{side + 1}": found.shells[:, side] for side in range(3)},
    }
    return _format(BISPECTRUM, found, {"k_edges": found.k_edges.tolist()}, columns)


def _format(
    statistic: str,
    result: Spectrum | Bispectrum,
    last_notes: dict[str, object],
    columns: dict[str, np.ndarray],
) -> str:
    known = {"box_size": result.box_size, **result.parameters, "matter": result.matter}
    notes = {**result.method, **known, **last_notes}
    row = " ".join("{:d}" if one.dtype.kind in "iu" else "{:.9e}" for one in columns.values())
    lines = [
        f"# hpcosmo {__version__} {statistic}; lengths in Mpc/h; shot noise not subtracted",
        *(f"# {name} = {value!r}" for name, value in notes.items() if value is not None),
        f"# {' '.join(columns)}",
        *map(row.format, *columns.values()),
    ]
    return "\n".join(lines) + "\n"


def own_notes(path: Path, statistic: str = POWER) -> dict[str, object] | None:
    """The header of one of our files of this statistic; None for any other file."""
    with open_text(path) as file:
        text = file.read(_HEADER_CHARACTERS)
    if not re.search(rf"^\W*hpcosmo \S+ {statistic}", text, re.MULTILINE):
        return None
    notes = {}
    # A spreadsheet may have put the lines in quotes, and separators after them.
    for name, value in re.findall(r'^"?# (\w+) = (.*?)"?[,;|\s]*$', text, re.MULTILINE):
        notes[name] = value
        with suppress(ValueError, SyntaxError):
            notes[name] = ast.literal_eval(value)
    return notes
