"""A snapshot in the project's units, whatever its format, read in chunks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import CHUNK
from hpcosmo.snapshots.contents import Block, Contents


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a library's failure to make sense of a file as a fault of that file."""
    try:
        yield
    except UserError:
        raise
    except (OSError, ValueError, KeyError, EOFError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(
            f"{path}: cannot be read ({cause}); if it is truncated or damaged, copy it again"
        ) from error


@dataclass(frozen=True)
class Snapshot:
    """The selected particles of a snapshot. Lengths are in Mpc/h; unknown values are None."""

    path: Path
    contents: Contents
    blocks: list[Block]
    box_size: float | None
    length_unit: float | None  # the file's, in Mpc/h

    @property
    def format(self) -> str:
        return self.contents.format

    @property
    def particles(self) -> int:
        return sum(block.count for block in self.blocks)

    @property
    def redshift(self) -> float | None:
        return self.contents.parameters.get("redshift")

    @property
    def omega_m(self) -> float | None:
        return self.contents.parameters.get("omega_m")

    @property
    def h(self) -> float | None:
        return self.contents.parameters.get("h")

    @property
    def positions(self) -> np.ndarray:
        """All positions at once, (n, 3), not wrapped."""
        return np.concatenate([positions for positions, _ in self.chunks()])

    @property
    def velocities(self) -> np.ndarray:
        """All peculiar velocities at once, (n, 3) in km/s."""
        parts = []
        for block in self.blocks:
            if block.velocities is None:
                raise UserError(f"{block.path}: holds no velocities")
            with reading(block.path):
                parts.append(block.velocities(slice(0, block.count)))
        return np.concatenate(parts) * float(self.contents.velocity_unit)

    def require_scale(self) -> tuple[float, float]:
        """The box size and the file's length unit, both in Mpc/h, or a refusal."""
        if self.box_size is None and self.contents.box_size is None:
            raise UserError(f"{self.path}: does not state its box size; give --box-size in Mpc/h")
        if self.box_size is None or self.length_unit is None:
            raise UserError(
                f"{self.path}: neither states its length unit nor implies one by its density; "
                "give --length-unit (Mpc/h, kpc/h, Mpc or kpc) or --box-size in Mpc/h"
            )
        return self.box_size, self.length_unit

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield (positions, relative masses or None if all are equal), checked as they come."""
        box_size, unit = self.require_scale()
        masses = {block.masses for block in self.blocks}
        weighted = len(masses) > 1 or callable(masses.pop())
        low, high = np.full(3, np.inf), np.full(3, -np.inf)
        for block in self.blocks:
            for start in range(0, block.count, CHUNK):
                rows = slice(start, min(start + CHUNK, block.count))
                with reading(block.path):
                    positions = block.positions(rows)
                    weights = _masses(block, rows) if weighted else None
                positions = positions if unit == 1 else positions * unit
                columns = positions.T
                low = np.minimum(low, [column.min() for column in columns])
                high = np.maximum(high, [column.max() for column in columns])
                if not np.isfinite(high - low).all():
                    raise UserError(f"{block.path}: has NaN or infinite coordinates; repair it")
                yield positions, weights
        self._check_extent(low, high, box_size)

    def _check_extent(self, low: np.ndarray, high: np.ndarray, box_size: float) -> None:
        """Particles should about span the box. A box that the file states gets more slack."""
        least, most = (0.9, 1.1) if self.contents.box_size is None else (0.6, 1.6)
        least -= 2 / self.particles ** (1 / 3)
        span = (high - low) / box_size
        if span.max() > most or max(-low.min(), high.max()) > 2 * box_size:
            fault, axis = "reach far outside", span.argmax()
        elif span.min() < least:
            fault, axis = "fill only part of", span.argmin()
        else:
            return
        raise UserError(
            f"{self.path}: its particles {fault} the box of {box_size:g} Mpc/h ({'xyz'[axis]} runs "
            f"from {low[axis]:.6g} to {high[axis]:.6g}); check --box-size and --length-unit"
        )


def _masses(block: Block, rows: slice) -> np.ndarray:
    if callable(block.masses):
        masses = block.masses(rows)
    else:
        masses = np.full(rows.stop - rows.start, block.masses)
    if len(masses) != rows.stop - rows.start or not ((masses > 0) & np.isfinite(masses)).all():
        raise UserError(f"{block.path}: type {block.particle_type} lacks positive, finite masses")
    return masses
