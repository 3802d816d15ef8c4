"""What a format's reader reports, in the file's own units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError

RowReader = Callable[[Any], np.ndarray]

DARK_MATTER = 1


@dataclass(frozen=True)
class Block:
    """The particles of one type in one file."""

    path: Path
    particle_type: int
    count: int
    positions: RowReader
    masses: float | RowReader = 1.0  # one for all, or one each
    velocities: RowReader | None = None


@dataclass(frozen=True)
class ReadyGrids:
    """One or more cubic grids in a file."""

    size: int
    count: int
    planes: Callable[[int, slice], np.ndarray]  # some x-planes of the grid with this index
    scheme: str | None
    separate: bool = True  # whether they are simulations, rather than epochs of one


@dataclass(frozen=True)
class Contents:
    format: str
    files: list[Path]
    blocks: list[Block]
    box_size: float | None = None
    length_unit: float | None = None  # in Mpc/h, where the file states it
    velocity_unit: float = 1.0  # in peculiar km/s
    parameters: dict[str, float] = field(default_factory=dict)  # redshift, omega_m, h, …
    grids: ReadyGrids | None = None
    only_groups: bool = False  # particles outside halos are missing
    inner_files: list[Path] = field(default_factory=list)  # what is read inside a folder
    given: frozenset[str] = frozenset()  # the parameters that the user supplied


def raw_reader(path: Path, dtype: str, offset: int, count: int, columns: int) -> RowReader:
    """For `count` rows stored one after another from a byte offset on."""

    def read(rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(count)
        first_byte = offset + start * columns * np.dtype(dtype).itemsize
        values = np.fromfile(path, dtype, (stop - start) * columns, offset=first_byte)
        return values.reshape((stop - start, columns) if columns > 1 else stop - start)

    return read


def stated(path: Path, **parameters: float | None) -> dict[str, float]:
    """The header values that are set: codes leave the others at zero.

    A redshift of 0 counts only beside a matter density: other runs are not cosmological.
    """
    known = {name: float(value) for name, value in parameters.items() if value}
    if parameters.get("redshift") is not None and "omega_m" in known:
        known.setdefault("redshift", 0.0)
    if abs(known.get("redshift", 1)) < 1e-9:
        known["redshift"] = 0.0
    for name, value in known.items():
        if not -1 < value < 1e4:
            raise UserError(f"{path}: its header has {name} = {value:g}; the file is damaged")
    return known
