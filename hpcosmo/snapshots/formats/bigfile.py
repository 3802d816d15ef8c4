"""The bigfile folders of FastPM and MP-Gadget. The format's own library needs a compiler."""

import re
import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import Block, Contents, RowReader, raw_reader, stated
from hpcosmo.snapshots.parts import check_totals
from hpcosmo.snapshots.units import cube_side, megaparsecs

_OLD_ATTRIBUTE = struct.Struct("<ii8s")  # count, length of the name, dtype


def header_folder(path: Path) -> Path | None:
    return next((path / name for name in ("Header", "header") if (path / name).is_dir()), None)


def read(path: Path) -> Contents:
    header = dict(_attributes(header_folder(path) or path))
    table = np.atleast_1d(header.get("MassTable", []))
    folders = [folder for folder in path.iterdir() if (folder / "Position").is_dir()]
    blocks = []
    for kind in sorted(int(folder.name) for folder in folders if folder.name.isdecimal()):
        folder = path / str(kind)
        count, positions = _column(folder / "Position", 3)
        mass = float(table[kind]) if kind < len(table) else 0.0
        masses = mass or _optional_column(folder / "Mass", 1, count) or 0.0
        velocities = _optional_column(folder / "Velocity", 3, count)
        blocks.append(Block(folder, kind, count, positions, masses, velocities))

    in_groups = "NumPartInGroupTotal" in header
    totals = np.atleast_1d(header.get("NumPartInGroupTotal" if in_groups else "TotNumPart", []))
    check_totals(path, blocks, totals)

    a = header.get("Time", header.get("ScalingFactor"))
    velocity_unit = header.get("UnitVelocity_in_cm_per_s", 1e5) / 1e5
    if a and not header.get("UsePeculiarVelocity"):
        velocity_unit /= a
    parameters = stated(
        path,
        redshift=1 / a - 1 if a else None,
        omega_m=header.get("OmegaM", header.get("Omega0")),  # FastPM's Omega0 is CDM alone
        omega_b=header.get("OmegaBaryon", header.get("OmegaB")),
        h=header.get("HubbleParam"),
    )
    columns = [one.path / name for one in blocks for name in ("Position", "Velocity", "Mass")]
    read_from = [header_folder(path) or path, *columns]
    return Contents(
        "bigfile",
        [path],
        blocks,
        cube_side(path, header.get("BoxSize", 0)),
        megaparsecs(header.get("UnitLength_in_cm", 0)) or None,
        velocity_unit,
        parameters,
        only_groups=in_groups,
        inner_files=sorted(file for folder in read_from for file in folder.glob("*")),
    )


def _attributes(folder: Path) -> Iterator[tuple[str, Any]]:
    def value(dtype: str, content: bytes) -> Any:
        array = np.frombuffer(content, dtype.replace("a", "S"))
        return array[0] if len(array) == 1 else array

    if (folder / "attr").exists():
        content, place = (folder / "attr").read_bytes(), 0
        while place < len(content):
            count, length, dtype = _OLD_ATTRIBUTE.unpack_from(content, place)
            if count < 0 or length < 0:
                raise UserError(f"{folder / 'attr'}: is damaged; copy it again")
            dtype = dtype.split(b"\0")[0].decode()
            start = place + _OLD_ATTRIBUTE.size + length
            name, place = content[start - length : start].decode(), start + count * int(dtype[2:])
            yield name, value(dtype, content[start:place])
    if (folder / "attr-v2").exists():
        for line in (folder / "attr-v2").read_text(errors="replace").splitlines():
            match line.split("#HUMANE")[0].split():
                case [name, dtype, _, digits]:
                    yield name, value(dtype, bytes.fromhex(digits))


def _optional_column(folder: Path, columns: int, count: int) -> RowReader | None:
    if not folder.is_dir():
        return None
    rows, reader = _column(folder, columns)
    if rows != count:
        raise UserError(f"{folder}: has {rows} rows for {count} positions; copy it again")
    return reader


def _column(folder: Path, columns: int) -> tuple[int, RowReader]:
    """A column's row count, and a reader across its files."""
    fields = dict(re.findall(r"^(\w+): *(\S+)", (folder / "header").read_text(), re.MULTILINE))
    dtype = np.dtype(fields["DTYPE"])
    if int(fields["NMEMB"]) != columns or dtype.kind != "f":
        raise UserError(f"{folder}: does not hold {columns} real number(s) a row")
    readers, edges = [], [0]
    for number in range(int(fields["NFILE"])):
        file = folder / f"{number:06X}"
        rows = int(fields[file.name])
        if rows and (not file.exists() or file.stat().st_size != rows * columns * dtype.itemsize):
            raise UserError(f"{file}: is missing or truncated; copy it again")
        readers.append(raw_reader(file, dtype.str, 0, rows, columns))
        edges.append(edges[-1] + rows)

    def read(rows: slice) -> np.ndarray:
        pieces = [
            reader(slice(max(rows.start - first, 0), rows.stop - first))
            for reader, (first, last) in zip(readers, pairwise(edges), strict=True)
            if max(first, rows.start) < min(last, rows.stop)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    return edges[-1], read
