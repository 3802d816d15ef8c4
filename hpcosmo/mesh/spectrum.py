"""Power spectra of particles: interlaced and corrected for the assignment window."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import Canvas, check_mesh, summing_type
from hpcosmo.mesh.fourier import Grid, frequencies, transform_sheet
from hpcosmo.mesh.shells import Spectrum, shells_of_mesh
from hpcosmo.mesh.slabs import Chunk, paint_chunks
from hpcosmo.mesh.stencils import ORDERS
from hpcosmo.parallel.kernels import kernel
from hpcosmo.parallel.team import ALONE, Team
from hpcosmo.parallel.threads import for_each

MIN_MESH = 4
DEFAULT_SCHEME = "tsc"


def power_spectrum(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    scheme: str = DEFAULT_SCHEME,
    weights: ArrayLike | None = None,
    interlaced: bool = True,
) -> Spectrum:
    """The spectrum of (n, 3) positions in a periodic box, both in Mpc/h, up to Nyquist."""
    positions = np.asarray(positions)
    chunks = [(positions, weights)]
    return particle_spectrum(chunks, positions.size // 3, box_size, mesh, scheme, interlaced)


def particle_spectrum(
    chunks: Iterable[Chunk],
    particles: int,
    box_size: float,
    mesh: int,
    scheme: str,
    interlaced: bool = True,
    team: Team = ALONE,
    also_paint: Sequence[Canvas] = (),
) -> Spectrum:
    """The spectrum of a team's chunks, which hold `particles` particles in all."""
    _check(box_size, mesh, scheme)
    grids = [Grid(mesh, len(team.share(mesh))) for _ in range(1 + interlaced)]
    dtype = summing_type(particles, mesh)
    canvases = [
        Canvas(grid.padded.astype(dtype, copy=False), scheme, index / 2, team.share(mesh).start)
        for index, grid in enumerate(grids)
    ]
    mass, squared_mass = paint_chunks([*canvases, *also_paint], chunks, box_size, team)
    if mass <= 0:
        raise UserError("a spectrum needs particles with a positive total weight")
    for grid, canvas in zip(grids, canvases, strict=True):
        if canvas.slab is not grid.padded:
            grid.padded[:] = canvas.slab
    return _measure(grids, box_size, scheme, mass, squared_mass, team)


def grid_spectrum(density: np.ndarray, box_size: float, scheme: str, team: Team) -> Spectrum:
    """From this rank's slab of ρ/ρ̄, painted with `scheme`. The shot noise is unknown, so 0."""
    mesh = density.shape[1]
    _check(box_size, mesh, scheme)
    grid = Grid(mesh, len(density))
    grid.real[:] = density
    return _measure([grid], box_size, scheme, float(mesh) ** 3, 0.0, team)


def _check(box_size: float, mesh: int, scheme: str) -> None:
    check_mesh(box_size, mesh, scheme)
    if mesh < MIN_MESH:
        raise UserError(f"a spectrum needs a mesh of at least {MIN_MESH}, not {mesh}")


def _measure(
    grids: list[Grid], box_size: float, scheme: str, mass: float, squared_mass: float, team: Team
) -> Spectrum:
    """From one grid, or two that are interlaced."""
    mesh = grids[0].size
    n = frequencies(mesh)
    correction = np.sinc(n / mesh) ** (-2.0 * ORDERS[scheme.lower()])
    # Undoes the second grid's half-cell shift, after which the odd aliases cancel.
    phase = np.exp(1j * np.pi * n / mesh * (len(grids) - 1))
    sums = np.zeros((mesh, mesh // 2))  # by sheet, so that threads and ranks change no bit

    def add_sheet(ys: range, blocks: list[np.ndarray], index: int) -> None:
        first = transform_sheet(blocks[0][:, index]).copy()
        second = transform_sheet(blocks[1][:, index]) if len(blocks) == 2 else first
        _sum_sheet(sums[ys[index]], first, second, ys[index], n, phase, correction)

    for grid in grids:
        grid.forward_planes()
    for batches in zip(*[grid.team_sheets(team) for grid in grids], strict=True):
        ys = batches[0][0]
        for_each(partial(add_sheet, ys, [block for _, block in batches]), len(ys))

    shells, scale = shells_of_mesh(mesh), box_size**3 / mass**2
    power = scale * team.sum(sums).sum(axis=0)[1:] / (2 * shells.modes)
    return Spectrum(
        shells.mean_k(box_size), power, shells.modes.copy(), float(scale * squared_mass)
    )


@kernel
def _sum_sheet(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    y: int,
    n: np.ndarray,
    phase: np.ndarray,
    correction: np.ndarray,
) -> None:
    """Add |mode|² / window² to each shell's sum, counting both k and −k."""
    limit = len(sums)
    for x in range(len(n)):
        across = n[x] ** 2 + n[y] ** 2
        row_phase = phase[x] * phase[y]
        row_correction = correction[x] * correction[y] / 4  # the mean of two grids, squared
        shell = int(np.sqrt(across))
        for z in range(limit):
            if across + z * z >= (shell + 1) ** 2:
                shell += 1
            if shell >= limit:
                break
            mode = first[x, z] + second[x, z] * row_phase * phase[z]
            mirrored = 2 if z else 1
            sums[shell] += (mode.real**2 + mode.imag**2) * row_correction * correction[z] * mirrored
