"""Positions in text or CSV files, read a piece at a time."""

import warnings
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.text_table import Layout, inspect_layout
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents

_PIECE_BYTES = 1 << 24
_AXES = [(f"{axis}", f"pos{axis}", f"position{axis}", f"{axis}pos") for axis in "xyz"]
_MASSES = ("mass", "m", "weight", "w")


def read(path: Path) -> Contents:
    layout = inspect_layout(path)
    columns = _columns(layout)

    @lru_cache(maxsize=1)
    def piece(offset: int, line: int) -> tuple[np.ndarray, int, int]:
        """The numbers from a byte offset on, and the next piece's offset and line number."""
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read(_PIECE_BYTES) + file.readline()
        lines = content.decode("utf-8-sig", "replace").splitlines()
        skipped = 0 if offset else len(layout.preamble)
        numbers = _parse(layout, lines[skipped:], line + skipped, columns)
        return numbers, offset + len(content), line + len(lines)

    def values(start: tuple[int, int], wanted: slice | int, rows: slice) -> np.ndarray:
        return piece(*start)[0][rows, wanted]

    blocks, start = [], (0, 1)
    while start[0] < path.stat().st_size:
        numbers, offset, line = piece(*start)
        masses = partial(values, start, 3) if len(columns) == 4 else 1.0
        positions = partial(values, start, slice(3))
        blocks.append(Block(path, DARK_MATTER, len(numbers), positions, masses))
        start = offset, line
    return Contents("text", [path], blocks, length_unit=1.0)


def _columns(layout: Layout) -> list[int]:
    """Those of x, y, z and perhaps mass."""
    named = [layout.find_column(spellings) for spellings in (*_AXES, _MASSES)]
    if None not in named[:3]:
        return [column for column in named if column is not None]
    if layout.width in (3, 6):  # with velocities
        return [0, 1, 2]
    if layout.width == 7 and all(row[0].isdecimal() for row in layout.sample):  # L-PICOLA's ID
        return [1, 2, 3]
    raise UserError(
        f"{layout.path}: has {layout.width} columns; add a first line that names them, "
        "with x, y, z and optionally mass"
    )


def _parse(layout: Layout, lines: list[str], first_line: int, columns: list[int]) -> np.ndarray:
    """numpy takes plain files quickly; the table reader takes the rest, or names the fault."""
    if layout.decimal_mark == ".":
        try:
            delimiter = layout.separator.strip(" ") or None
            with warnings.catch_warnings(action="ignore"):  # of a piece with no rows
                numbers = np.loadtxt(lines, comments=None, delimiter=delimiter, ndmin=2)
            if numbers.shape[1] == layout.width:
                return numbers[:, columns]
        except ValueError:
            pass
    return layout.numbers(layout.rows(lines, first_line), columns)
