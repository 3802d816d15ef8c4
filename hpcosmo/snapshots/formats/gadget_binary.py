"""Gadget's binary formats 1 and 2, in either byte order and precision."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import (
    DARK_MATTER,
    Block,
    Contents,
    RowReader,
    in_box_units,
    raw_reader,
)
from hpcosmo.snapshots.facts import cube_side, stated_facts, with_neutrino_particles
from hpcosmo.snapshots.parts import all_parts, check_totals, total_counts
from hpcosmo.snapshots.units import GADGET_VELOCITY

ByteOrder = Literal["little", "big"]

_LABEL_BYTES = 8  # of the record that names each block in format 2
_FORMAT_1_ORDER = ("HEAD", "POS", "VEL", "ID", "MASS")
_MOST_RECORDS = 1000
_HEADER_BYTES = 256
_WIDTHS = {"VEL": (2, 4, 8)}  # bytes of a number, where they may be other than 4 or 8


def _header_type(size: int) -> np.dtype | None:
    """The header's fields, told by its size: Gadget-2's, or Gadget-4's with or without trees."""
    if size == _HEADER_BYTES:
        fields: Any = {
            "count": ("6u4", 0),
            "mass": ("6f8", 24),
            "time": ("f8", 72),
            "redshift": ("f8", 80),
            "total": ("6u4", 96),
            "files": ("i4", 124),
            "box": ("f8", 128),
            "omega_m": ("f8", 136),
            "omega_lambda": ("f8", 144),
            "h": ("f8", 152),
            "high_word": ("6u4", 168),
        }
        return np.dtype(fields)
    types, rest = divmod(size - 32, 24)
    if not 2 <= types <= 8 or rest not in (0, 16):
        return None
    arrays = [("count", "u8", (types,)), ("total", "u8", (types,)), ("mass", "f8", (types,))]
    return np.dtype([*arrays, ("time", "f8"), ("redshift", "f8"), ("box", "f8"), ("files", "i4")])


def byte_order(start: bytes) -> ByteOrder | None:
    """From a file's first four bytes; None if it is no Gadget binary."""
    for order in ("little", "big"):
        size = int.from_bytes(start[:4], order)
        if len(start) >= 4 and (size == _LABEL_BYTES or _header_type(size)):
            return order
    return None


class _Record(NamedTuple):
    offset: int
    size: int


class _Part:
    """One file: its header, and where its blocks are."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            order = byte_order(file.read(4))
            if order is None:
                raise UserError(f"{path}: is not a Gadget binary file; copy it again")
            self._order = "<" if order == "little" else ">"
            records = list(_records(path, file, order))
            self.labelled = records[0].size == _LABEL_BYTES
            if self.labelled:
                names = [_read(file, label)[:4].decode("latin-1").strip() for label in records[::2]]
                self._records = dict(zip(names, records[1::2], strict=False))
            else:
                # Some codes add a second header. No count of particles gives positions that size.
                while len(records) > 1 and records[1].size == _HEADER_BYTES:
                    del records[1]
                self._records = dict(zip(_FORMAT_1_ORDER, records, strict=False))
            head = self._records.get("HEAD")
            fields = head and _header_type(head.size)
            if head is None or not fields:
                raise UserError(f"{path}: has no Gadget header; copy it again")
            values = np.frombuffer(_read(file, head), fields.newbyteorder(order), 1)[0]
        self.header = {name: values[name] for name in fields.names or ()}

    def blocks(self) -> Iterator[Block]:
        counts, table = self.header["count"].tolist(), self.header["mass"].tolist()
        # The MASS block covers only the types that the table leaves at zero.
        listed = [0 if mass else count for count, mass in zip(counts, table, strict=True)]
        for kind, count in enumerate(counts):
            if count:
                positions = self._reader("POS", counts, kind, 3)
                if integers := self._reader("IPOS", counts, kind, 3):
                    positions = in_box_units(integers, float(self.header["box"]))
                if positions is None:
                    raise UserError(f"{self.path}: ends before its positions; copy it again")
                masses = table[kind] or self._reader("MASS", listed, kind, 1) or 0.0
                velocities = self._reader("VEL", counts, kind, 3)
                yield Block(self.path, kind, count, positions, masses, velocities)

    def _reader(self, name: str, counts: list[int], kind: int, columns: int) -> RowReader | None:
        record = self._records.get(name)
        if record is None:
            return None
        width, rest = divmod(record.size, sum(counts) * columns)
        if rest or width not in _WIDTHS.get(name, (4, 8)):
            raise UserError(
                f"{self.path}: the header counts {sum(counts)} particles, which does not fit its "
                f"{name} block of {record.size} bytes; the file is damaged, so copy it again"
            )
        offset = record.offset + sum(counts[:kind]) * columns * width
        dtype = f"{self._order}{'u' if name == 'IPOS' else 'f'}{width}"
        return raw_reader(self.path, dtype, offset, counts[kind], columns)


def _records(path: Path, file: BinaryIO, order: ByteOrder) -> Iterator[_Record]:
    """Walk the records, each between two copies of its size, which wraps above 4 GB."""
    position, end = 0, path.stat().st_size
    for _ in range(_MOST_RECORDS):
        if position == end:
            return
        marker = _read(file, _Record(position, 4))
        sizes = range(int.from_bytes(marker, order), end - position - 7, 1 << 32)
        size = next((n for n in sizes if _read(file, _Record(position + 4 + n, 4)) == marker), None)
        if size is None:
            raise UserError(f"{path}: is truncated or damaged at byte {position}; copy it again")
        yield _Record(position + 4, size)
        position += size + 8


def _read(file: BinaryIO, record: _Record) -> bytes:
    file.seek(record.offset)
    return file.read(min(record.size, 4096))


def read(path: Path) -> Contents:
    named = _Part(path)
    header = named.header
    blocks = list(named.blocks())
    files = [path]
    # Some writers leave the totals at zero, or other fields in unused types' high words.
    totals = header["total"]
    if totals.any() and (header["files"] > 1 or not np.array_equal(totals, header["count"])):
        high_words = header.get("high_word", 0) * ((totals > 0) | (np.arange(len(totals)) == 1))
        totals = total_counts(totals, high_words)
    if not np.array_equal(totals, header["count"]) and header["files"] > 1:
        files = all_parts(path, int(header["files"]))
        parts = [_Part(file) for file in files]
        for part in parts:
            if any(part.header[name] != header[name] for name in ("time", "box")):
                raise UserError(f"{part.path}: has another time or box than {path}; copy it again")
        blocks = [block for part in parts for block in part.blocks()]
    if totals.any():
        check_totals(path, blocks, _without_high_word_in_type_2(totals, blocks))
    box = cube_side(path, header["box"])
    if box is None and not header.get("omega_m") and not header["redshift"]:
        raise UserError(f"{path}: is not cosmological: it has no box, matter density or redshift")
    contents = Contents(
        "gadget-2" if named.labelled else "gadget-1",
        files,
        blocks,
        box_size=box,
        velocity_unit=GADGET_VELOCITY,
        parameters=stated_facts(path, header),
    )
    return with_neutrino_particles(contents)


def _without_high_word_in_type_2(totals: np.ndarray, blocks: list[Block]) -> np.ndarray:
    """N-GenIC, 2LPTic and PICOLA keep the high word of type 1's total in the total of type 2."""
    dark = sum(block.count for block in blocks if block.particle_type == DARK_MATTER)
    if len(totals) < 3 or dark != int(totals[1]) + (int(totals[2]) << 32):
        return totals
    return np.array([totals[0], dark, 0, *totals[3:]], np.uint64)
