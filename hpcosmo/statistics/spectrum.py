"""Power spectra of particles: interlaced and corrected for the assignment window."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.compute.threads import for_each
from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import Canvas, check_mesh, summing_type
from hpcosmo.mesh.fourier import Grid, frequencies, grid_on, transform_sheet
from hpcosmo.mesh.slabs import Chunk, paint_chunks
from hpcosmo.mesh.stencils import ORDERS
from hpcosmo.parallel.teams import ALONE, Team
from hpcosmo.statistics.mode_sums import add_sheet_power
from hpcosmo.statistics.shells import Spectrum, shells_of_mesh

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
    """The power spectrum of particles in a periodic box, corrected for the assignment window.

    - `positions`: (n, 3), in Mpc/h. Those outside the box are wrapped
    - `box_size`: in Mpc/h
    - `mesh`: cells per side. The spectrum ends at its Nyquist frequency, π × mesh / box_size
    - `scheme`: the mass assignment: "ngp", "cic", "tsc" or "pcs"
    - `weights`: one for each particle, such as its mass
    - `interlaced`: whether a second, shifted mesh cancels aliases

    The result is a `Spectrum`, with k in h/Mpc and the power in (Mpc/h)³.
    """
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
    device: Device = HOST,
) -> Spectrum:
    """The spectrum of a team's chunks, which hold `particles` particles in all.

    A GPU serves a team of one.
    """
    _check(box_size, mesh, scheme)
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
    grids: list[Any], box_size: float, scheme: str, mass: float, squared_mass: float, team: Team
) -> Spectrum:
    """From one grid, or two that are interlaced."""
    mesh = grids[0].size
    n = frequencies(mesh)
    correction = np.sinc(n / mesh) ** (-2.0 * ORDERS[scheme.lower()])
    # Undoes the second grid's half-cell shift, after which the odd aliases cancel.
    phase = np.exp(1j * np.pi * n / mesh * (len(grids) - 1))
    if grids[0].device.is_gpu:
        from hpcosmo.statistics.gpu import shell_sums

        sums = shell_sums(grids, n, phase, correction)
    else:
        sums = team.sum(_shell_sums(grids, team, n, phase, correction))
    shells, scale = shells_of_mesh(mesh), box_size**3 / mass**2
    power = scale * sums.sum(axis=0)[1:] / (2 * shells.modes)
    k, shot_noise = shells.mean_k(box_size), float(scale * squared_mass)
    return Spectrum(k, power, shells.modes.copy(), shot_noise, float(box_size))


def _shell_sums(grids: list[Grid], team: Team, *tables: np.ndarray) -> np.ndarray:
    """By (y index, shell), so that threads and ranks change no bit."""
    sums = np.zeros((grids[0].size, grids[0].size // 2))

    def add_sheet(ys: range, blocks: list[np.ndarray], index: int) -> None:
        first = transform_sheet(blocks[0][:, index]).copy()
        second = transform_sheet(blocks[1][:, index]) if len(blocks) == 2 else first
        add_sheet_power(sums[ys[index]], first, second, ys[index], *tables)

    for grid in grids:
        grid.forward_planes()
    for batches in zip(*[grid.team_sheets(team) for grid in grids], strict=True):
        ys = batches[0][0]
        for_each(partial(add_sheet, ys, [block for _, block in batches]), len(ys))
    return sums
