"""Particles in text or CSV files, read a piece at a time."""

import warnings
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hpcosmo.core.text_table import Layout, inspect_layout
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents
from hpcosmo.snapshots.formats import text_headings
from hpcosmo.snapshots.formats.plain import described
from hpcosmo.snapshots.spellings import spelt

_PIECE_BYTES = 1 << 24


class _Piece(NamedTuple):
    """Whole lines of one file, from a byte offset on."""

    path: Path
    offset: int
    line: int


def read(path: Path) -> Contents:
    layout = inspect_layout(path)
    is_halos = spelt("halo_masses", layout.names) is not None
    contents = Contents("text", [path], read_blocks([path]), only_groups=is_halos)
    return described(path, contents, text_headings.header(layout))


def read_blocks(files: list[Path]) -> list[Block]:
    """A block for each piece of each file. Only the piece last read stays in memory."""
    layouts = {path: inspect_layout(path) for path in files}
    columns = {path: text_headings.columns(layout) for path, layout in layouts.items()}

    @lru_cache(maxsize=1)
    def parse(piece: _Piece) -> tuple[np.ndarray, _Piece]:
        """Its numbers, and the next piece."""
        path, offset, line = piece
        with path.open("rb") as file:
            file.seek(offset)
            content = file.read(_PIECE_BYTES) + file.readline()
        lines = content.decode("utf-8-sig", "replace").splitlines()
        skipped = 0 if offset else len(layouts[path].preamble)
        wanted = [column for group in columns[path] for column in group]
        numbers = _parse(layouts[path], lines[skipped:], line + skipped, wanted)
        return numbers, _Piece(path, offset + len(content), line + len(lines))

    def values(piece: _Piece, wanted: slice | int, rows: slice) -> np.ndarray:
        return parse(piece)[0][rows, wanted]

    blocks = []
    for path in files:
        piece, (_, velocity_columns, mass_column) = _Piece(path, 0, 1), columns[path]
        while piece.offset < path.stat().st_size:
            numbers, following = parse(piece)
            block = Block(
                path,
                DARK_MATTER,
                len(numbers),
                positions=partial(values, piece, slice(3)),
                masses=partial(values, piece, -1) if mass_column else 1.0,
                velocities=partial(values, piece, slice(3, 6)) if velocity_columns else None,
            )
            blocks.append(block)
            piece = following
    return blocks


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
