"""Power spectra of particles: interlaced and corrected for the assignment window."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import Canvas, check_mesh
from hpcosmo.mesh.field import Field, each_sheet, paint_field, ready_field, transform_pair
from hpcosmo.mesh.slabs import Chunk
from hpcosmo.parallel.teams import ALONE, Team
from hpcosmo.statistics.line_of_sight import require_axis
from hpcosmo.statistics.marks import Mark, marked, require_mark
from hpcosmo.statistics.mode_sums import add_sheet_power
from hpcosmo.statistics.multipoles import multipole_spectrum
from hpcosmo.statistics.shared_points import shared_weight
from hpcosmo.statistics.shells import Spectrum, shells_of_mesh
from hpcosmo.statistics.tracers import Tracers, tracers_of

MIN_MESH = 4
DEFAULT_SCHEME = "tsc"


def power_spectrum(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    scheme: str = DEFAULT_SCHEME,
    weights: ArrayLike | None = None,
    interlaced: bool = True,
    *,
    axis: int | None = None,
    other: ArrayLike | None = None,
    other_weights: ArrayLike | None = None,
    mark: Mark | None = None,
) -> Spectrum:
    """The power spectrum of particles in a periodic box, corrected for the assignment window.

    - `positions`: (n, 3), in Mpc/h. Those outside the box are wrapped
    - `box_size`: in Mpc/h
    - `mesh`: cells per side. The spectrum ends at its Nyquist frequency, π × mesh / box_size
    - `scheme`: the mass assignment: "ngp", "cic", "tsc" or "pcs"
    - `weights`: one for each particle, such as its mass
    - `interlaced`: whether a second, shifted mesh cancels aliases
    - `axis`: a line of sight, 0, 1 or 2, about which to measure `multipoles` 0, 2 and 4
    - `other`, `other_weights`: a second set of points, for the cross-spectrum. Its shot noise is
      that of the points which are in both sets
    - `mark`: a `Mark`, which multiplies the weights of `positions`, for a marked spectrum

    The result is a `Spectrum`, with k in h/Mpc and the power in (Mpc/h)³.
    """
    if other is None and other_weights is not None:
        raise UserError("other_weights go only with other, the second set of positions")
    positions = np.asarray(positions)
    if axis is None and other is None and mark is None:
        chunks = [(positions, weights)]
        return particle_spectrum(chunks, positions.size // 3, box_size, mesh, scheme, interlaced)
    first = tracers_of(positions, weights, box_size)
    second = None if other is None else tracers_of(other, other_weights, box_size)
    return tracer_spectrum(first, mesh, scheme, interlaced, axis=axis, other=second, mark=mark)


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
    check_spectrum_mesh(box_size, mesh, scheme)
    return _measure(
        paint_field(chunks, particles, box_size, mesh, scheme, interlaced, team, also_paint, device)
    )


def grid_spectrum(density: np.ndarray, box_size: float, scheme: str, team: Team) -> Spectrum:
    """From this rank's slab of ρ/ρ̄, painted with `scheme`. The shot noise is unknown, so 0."""
    check_spectrum_mesh(box_size, density.shape[1], scheme)
    return _measure(ready_field(density, box_size, scheme, team))


def tracer_spectrum(
    source: Tracers | Field,
    mesh: int,
    scheme: str,
    interlaced: bool,
    *,
    axis: int | None = None,
    other: Tracers | Field | None = None,
    mark: Mark | None = None,
) -> Spectrum:
    """As `power_spectrum`, on the host, for a team's points or for grids of this mesh.

    The result's `matter` says which of the options make it no plain spectrum.
    """
    check_spectrum_mesh(source.box_size, mesh, scheme)
    if axis is not None:
        require_axis(axis)
    if mark is not None:
        require_mark(mark)
        if not isinstance(source, Tracers):
            raise UserError("a marked spectrum needs particles, and this is a ready-made grid")
        source = marked(source, mark, mesh)
    fields = [
        one.paint(mesh, scheme, interlaced) if isinstance(one, Tracers) else one
        for one in ([source] if other is None else [source, other])
    ]
    pair_weight = fields[0].squared_mass if other is None else 0.0
    if isinstance(source, Tracers) and isinstance(other, Tracers):
        pair_weight = shared_weight(source, other)
    spectrum = multipole_spectrum(fields, 2 if axis is None else int(axis), pair_weight)
    if axis is None:
        spectrum = replace(spectrum, multipoles={}, multipole_noise={})
    kinds = {"a marked field": mark, "two crossed fields": other, "redshift space": axis}
    matter = " and of ".join(kind for kind, option in kinds.items() if option is not None)
    return replace(spectrum, matter=matter or None)


def check_spectrum_mesh(box_size: float, mesh: int, scheme: str) -> None:
    check_mesh(box_size, mesh, scheme)
    if mesh < MIN_MESH:
        raise UserError(f"a spectrum needs a mesh of at least {MIN_MESH}, not {mesh}")


def _measure(field: Field) -> Spectrum:
    if field.grids[0].device.is_gpu:
        from hpcosmo.statistics.gpu import shell_sums

        sums = shell_sums(field.grids, *field.tables)
    else:
        sums = field.team.sum(_shell_sums(field))
    shells, scale = shells_of_mesh(field.mesh), field.box_size**3 / field.mass**2
    power = scale * sums.sum(axis=0)[1:] / (2 * shells.modes)
    k, shot_noise = shells.mean_k(field.box_size), float(scale * field.squared_mass)
    return Spectrum(k, power, shells.modes.copy(), shot_noise, float(field.box_size))


def _shell_sums(field: Field) -> np.ndarray:
    """By (y index, shell), so that threads and ranks change no bit."""
    sums, tables = np.zeros((field.mesh, field.mesh // 2)), field.tables

    def add_sheet(y: int, sheets: list[np.ndarray]) -> None:
        add_sheet_power(sums[y], *transform_pair(sheets), y, *tables)

    each_sheet([field], add_sheet)
    return sums
