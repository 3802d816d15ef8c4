"""A density field on its way to Fourier space: one grid, or two that are interlaced."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.threads import for_each
from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import Canvas, summing_type
from hpcosmo.mesh.fourier import Grid, frequencies, grid_on, transform_sheet
from hpcosmo.mesh.slabs import Chunk, paint_chunks
from hpcosmo.mesh.stencils import ORDERS
from hpcosmo.parallel.teams import ALONE, Team


@dataclass(frozen=True)
class Field:
    """This rank's slabs of the mass at each node. Transforming them, in place, uses them up."""

    grids: list[Any]  # the second, if any, holds the particles shifted by half a cell
    box_size: float
    scheme: str
    mass: float  # Σw
    squared_mass: float  # Σw²; 0 if the particles are unknown
    team: Team

    @property
    def mesh(self) -> int:
        return self.grids[0].size

    @cached_property
    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By index along an axis: the integer wavenumber, the second grid's phase, 1/window²."""
        n = frequencies(self.mesh)
        # Undoes the second grid's half-cell shift, after which the odd aliases cancel.
        phase = np.exp(1j * np.pi * n / self.mesh * (len(self.grids) - 1))
        return n, phase, np.sinc(n / self.mesh) ** (-2.0 * ORDERS[self.scheme.lower()])

    def contrast(self, y: int, sheets: list[np.ndarray], radius: int) -> np.ndarray:
        """δ(k) = Σ w exp(−ik·x) / Σw by (kx, kz), from the sheets that `each_sheet` gives.

        Only the modes with |k| < radius × 2π/L are set.
        """
        n, phase, correction = self.tables
        modes = np.empty((self.mesh, radius), np.complex128)
        _combine(modes, *transform_pair(sheets), y, n, phase, np.sqrt(correction), 1 / self.mass)
        return modes


def paint_field(
    chunks: Iterable[Chunk],
    particles: int,
    box_size: float,
    mesh: int,
    scheme: str,
    interlaced: bool,
    team: Team = ALONE,
    also_paint: Sequence[Canvas] = (),
    device: Device = HOST,
) -> Field:
    """From a team's chunks, which hold `particles` particles in all."""
    grids = [grid_on(device, mesh, len(team.share(mesh))) for _ in range(1 + interlaced)]
    wide = summing_type(particles, mesh) is np.float64
    slabs = [device.zeros(grid.padded.shape, np.float64) if wide else grid.padded for grid in grids]
    first_plane = team.share(mesh).start
    canvases = [Canvas(slab, scheme, index / 2, first_plane) for index, slab in enumerate(slabs)]
    mass, squared_mass = paint_chunks([*canvases, *also_paint], chunks, box_size, team)
    if mass <= 0:
        raise UserError("a spectrum needs particles with a positive total weight")
    for grid, slab in zip(grids, slabs, strict=True):
        if wide:
            grid.padded[:] = slab
    return Field(grids, box_size, scheme, mass, squared_mass, team)


def ready_field(density: np.ndarray, box_size: float, scheme: str, team: Team) -> Field:
    """From this rank's slab of ρ/ρ̄, painted with `scheme`."""
    mesh = density.shape[1]
    grid = Grid(mesh, len(density))
    grid.real[:] = density
    return Field([grid], box_size, scheme, float(mesh) ** 3, 0.0, team)


def each_sheet(fields: Sequence[Field], work: Callable[..., None]) -> None:
    """Call work(y, sheets, …) for this rank's y indices, across the threads. Collective.

    There is a list of sheets for each field, with one for each grid. They are by (x, kz), and still
    to be transformed along x.
    """

    def at(ys: range, blocks: list[list[np.ndarray]], index: int) -> None:
        work(ys[index], *([block[:, index] for block in own] for own in blocks))

    for field in fields:
        for grid in field.grids:
            grid.forward_planes()
    streams = [
        zip(*[grid.team_sheets(field.team) for grid in field.grids], strict=True)
        for field in fields
    ]
    for batches in zip(*streams, strict=True):
        ys, _ = batches[0][0]
        blocks = [[block for _, block in own] for own in batches]
        for_each(partial(at, ys, blocks), len(ys))


def transform_pair(sheets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The modes of both grids' sheets, or twice those of the only one, until the next call."""
    first = transform_sheet(sheets[0]).copy()
    return first, transform_sheet(sheets[1]) if len(sheets) == 2 else first


@kernel
def _combine(
    modes: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    y: int,
    n: np.ndarray,
    phase: np.ndarray,
    per_window: np.ndarray,
    scale: float,
) -> None:
    """The mean of the two grids' modes, times `scale` and over the window."""
    radius = modes.shape[1]
    for x in range(len(n)):
        room = radius * radius - n[x] * n[x] - n[y] * n[y]
        row_phase, row_scale = phase[x] * phase[y], scale / 2 * per_window[x] * per_window[y]
        for z in range(int(np.ceil(np.sqrt(max(room, 0))))):
            mode = first[x, z] + second[x, z] * row_phase * phase[z]
            factor = row_scale * per_window[z]
            modes[x, z] = complex(mode.real * factor, mode.imag * factor)
