"""What a format's reader reports, in the file's own units."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

RowReader = Callable[[slice], np.ndarray]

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
class Contents:
    format: str
    files: list[Path]
    blocks: list[Block]
    box_size: float | None = None
    length_unit: float | None = None  # in Mpc/h, where the file states it
    velocity_unit: float = 1.0  # in peculiar km/s
    parameters: dict[str, float] = field(default_factory=dict)  # redshift, omega_m, h, …


def stated(**parameters: float | None) -> dict[str, float]:
    """The header values that are set: codes leave the others at zero.

    Without a matter density a run is not cosmological, and its redshift of 0 means nothing.
    """
    known = {name: float(value) for name, value in parameters.items() if value}
    if parameters.get("redshift") is not None and "omega_m" in known:
        known.setdefault("redshift", 0.0)
    if abs(known.get("redshift", 1)) < 1e-9:
        known["redshift"] = 0.0
    return known
