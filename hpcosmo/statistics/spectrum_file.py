"""Spectra as text: a # header, then k, P and the number of modes."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcosmo.core import __version__
from hpcosmo.core.errors import UserError
from hpcosmo.core.text_table import read_table
from hpcosmo.statistics.shells import Spectrum

_HEADINGS = (
    ("k", "kmean", "kavg", "keff", "wavenumber"),
    ("p", "pk", "power", "p0", "pk0", "pm"),
    ("modes", "nmodes", "nmode", "independentmodes", "nk", "n"),
)


class SpectrumFile(NamedTuple):
    k: np.ndarray
    power: np.ndarray
    modes: np.ndarray | None
    notes: dict[str, float]  # the header's 'name = number' lines


def format_spectrum(spectrum: Spectrum, notes: Mapping[str, object]) -> str:
    notes = {**notes, "shot_noise": spectrum.shot_noise}
    lines = [
        f"# hpcosmo {__version__} power spectrum; lengths in Mpc/h; shot noise not subtracted",
        *(f"# {name} = {value!r}" for name, value in notes.items() if value is not None),
        "# k[h/Mpc] P[(Mpc/h)^3] modes",
        *map("{:.9e} {:.9e} {:d}".format, spectrum.k, spectrum.power, spectrum.modes),
    ]
    return "\n".join(lines) + "\n"


def read_spectrum(path: Path) -> SpectrumFile:
    """Columns are found by their headings if these name k and P, and otherwise by position."""
    layout, rows = read_table(path)
    named = [layout.find_column(spellings) for spellings in _HEADINGS]
    columns = [column for column in named if column is not None]
    if None in named[:2]:
        if layout.width not in (2, 3):
            raise UserError(
                f"{path}: has {layout.width} columns; keep only k, P and optionally modes, "
                "or head those columns 'k', 'P' and 'modes'"
            )
        columns = list(range(layout.width))
    values = layout.numbers(rows, columns)
    # The zero mode and empty bins, which other codes list, carry no information.
    kept = (values[:, 0] != 0) & (values[:, 2:] != 0).all(axis=1)
    faulty = kept & ~(np.isfinite(values).all(axis=1) & (values[:, ::2] > 0).all(axis=1))
    if faulty.any():
        line = rows[int(faulty.argmax())].line
        raise UserError(f"{path}, line {line}: k and modes must be positive, and P finite")
    values = values[kept][np.argsort(values[kept, 0])]
    if (np.diff(values[:, 0]) == 0).any():
        raise UserError(f"{path}: lists a k more than once; keep one spectrum in the file")
    found = re.findall(r"^\W*(\w+) = (\d[\d.]*(?:e[-+]\d+)?)\W*$", "".join(layout.preamble), re.M)
    notes = {name: float(value) for name, value in found if value.count(".") < 2}
    modes = values[:, 2] if len(columns) == 3 else None
    return SpectrumFile(values[:, 0], values[:, 1], modes, notes)
