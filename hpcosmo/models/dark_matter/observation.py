"""From a snapshot to the summaries that the shipped model fits."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.mesh.assignment import Canvas, grid_bytes, summing_type
from hpcosmo.mesh.slabs import Chunk, paint_chunks
from hpcosmo.parallel.teams import ALONE
from hpcosmo.statistics.pyramid import LEVELS, SCHEME, summarise_levels

FEWEST_CELLS = 32  # a side; the lowest band then still holds modes

_FINEST_SPACING = 0.85  # Mpc/h; denser particles get cells of _DENSE_CELL
_DENSE_CELL = 1.0
_LARGEST_GRID = 512  # a larger box begins at a coarser level
_BYTES_PER_CELL = 40


@dataclass(frozen=True)
class Sampling:
    """How a snapshot is gridded."""

    box_size: float  # Mpc/h
    particles: float  # a side
    cells: int  # a side, at level 0

    @classmethod
    def of(cls, box_size: float, particles: int) -> Self:
        """About one particle a cell, and a number of cells that every level divides."""
        side, step = particles ** (1 / 3), 2 ** (LEVELS - 1)
        cells = side if box_size / side >= _FINEST_SPACING else box_size / _DENSE_CELL
        cells = min(max(cells, min(side, FEWEST_CELLS)), max(_LARGEST_GRID * step, box_size / 2))
        return cls(box_size, side, step * int(cells / step + 0.01))

    @property
    def spacing(self) -> float:
        """Of the particles, in cells."""
        return min(self.cells / self.particles, 1.0)

    @property
    def levels(self) -> range:
        first = int(np.ceil(np.log2(self.cells / _LARGEST_GRID)))
        return range(min(max(first, 0), LEVELS - 1), LEVELS)

    @property
    def grid(self) -> int:
        """Cells a side of the grid that is painted."""
        return self.cells >> self.levels[0]

    @property
    def memory(self) -> int:
        return grid_bytes(round(self.particles**3), self.grid) + _BYTES_PER_CELL * self.grid**3

    def smoothing(self, level: int) -> float:
        """The rms width of a level's kernel, in Mpc/h."""
        return (1 / 3 + 1 / 2) ** 0.5 * 2**level * self.box_size / self.cells

    def summaries(
        self, chunks: Iterable[Chunk], scheme: str = SCHEME, device: Device = HOST
    ) -> dict[str, float]:
        grid = self.grid
        mass = device.zeros((grid,) * 3, summing_type(round(self.particles**3), grid))
        total, _ = paint_chunks([Canvas(mass, scheme)], chunks, self.box_size, ALONE)
        mass *= grid**3 / total
        return summarise_levels(mass, self.levels[0])
