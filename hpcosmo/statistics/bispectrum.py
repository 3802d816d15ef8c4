"""The bispectrum of particles, with its shot noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import grid_bytes
from hpcosmo.mesh.field import Field, each_sheet
from hpcosmo.mesh.fourier import frequencies
from hpcosmo.mesh.slabs import Chunk
from hpcosmo.parallel.resources import require_memory
from hpcosmo.statistics.spectrum import DEFAULT_SCHEME, check_spectrum_mesh
from hpcosmo.statistics.tracers import Tracers, tracers_of
from hpcosmo.statistics.triangle_bins import Bispectrum, TriangleBins, no_triangles
from hpcosmo.statistics.triangle_sums import product_sums, scratch_bytes, side_sums


def bispectrum(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    k_edges: ArrayLike,
    scheme: str = DEFAULT_SCHEME,
    weights: ArrayLike | None = None,
    interlaced: bool = True,
    *,
    shells: ArrayLike | None = None,
) -> Bispectrum:
    """The bispectrum of particles in a periodic box, averaged over the triangles' orientations.

    - `positions`: (n, 3), in Mpc/h. Those outside the box are wrapped
    - `box_size`: in Mpc/h
    - `mesh`: cells per side
    - `k_edges`: the rising edges of up to 128 shells, in h/Mpc. They may reach the mesh's Nyquist
      frequency, π × mesh / box_size, and 512 × 2π / box_size
    - `scheme`, `weights`, `interlaced`: as for `power_spectrum`
    - `shells`: (rows, 3), the triples of shells to measure, counted from 0. By default all those in
      which a triangle closes

    The result is a `Bispectrum`, in (Mpc/h)⁶. Subtract its `shot_noise` to compare it with theory.
    """
    check_spectrum_mesh(box_size, mesh, scheme)
    bins = TriangleBins(k_edges, box_size, mesh, shells)
    tracers = tracers_of(positions, weights, box_size)
    grids = (1 + interlaced) * grid_bytes(tracers.count, mesh)
    require_memory("the bispectrum", grids + scratch_bytes(bins))
    return tracer_bispectrum(tracers, mesh, bins, scheme, interlaced)


def tracer_bispectrum(
    source: Tracers | Field, mesh: int, bins: TriangleBins, scheme: str, interlaced: bool
) -> Bispectrum:
    """Of a team's points, or of a grid of this mesh. Collective.

    With weights u = w / Σw, δ(k) = Σ u exp(−ik·x) and δ₂(k) = Σ u² exp(−ik·x), the terms of
    δ(k1) δ(k2) δ(k3) that hold a point more than once add up to Σ_i δ(k_i) δ₂*(k_i) − 2 Σu³.
    The shot noise is V² times the mean of that over the same triangles.
    """
    field = source.paint(mesh, scheme, interlaced) if isinstance(source, Tracers) else source
    team, box_size, mass = field.team, field.box_size, field.mass
    squares = field.squared_mass / mass**2  # Σu²
    modes = _low_modes(field, bins.reach)
    del field  # frees the grids
    # Σu² has its least value, 1/n, only if all the weights are equal.
    if isinstance(source, Tracers) and squares * source.count > 1 + 1e-9:
        field, cubes = _paint_squares(source, mass, mesh, scheme, interlaced)
        pairs = _even_part(modes, _low_modes(field, bins.reach))
        del field
    else:
        pairs, cubes = _even_part(modes, modes), squares**2

    n_2 = np.arange(bins.reach + 1) ** 2
    lengths = np.sqrt(n_2[:, None, None] + n_2[:, None] + n_2)
    counts, (sides, pair_sums) = side_sums([lengths, pairs], bins, team)
    closed = counts > 0
    if bins.chosen and not closed.all():
        raise UserError(f"no triangle closes in shells {bins.shells[closed.argmin()].tolist()}")
    if not closed.any():
        raise no_triangles()
    products, counts = product_sums(modes, bins, team)[closed], counts[closed]
    noise = squares * pair_sums[closed].sum(axis=1) / counts - 2 * cubes
    return Bispectrum(
        k=sides[closed] / counts[:, None] * 2 * np.pi / box_size,
        bispectrum=float(box_size) ** 6 * products / counts,
        triangles=counts,
        shot_noise=float(box_size) ** 6 * noise,
        shells=bins.shells[closed],
        k_edges=bins.k_edges,
        box_size=float(box_size),
    )


def _low_modes(field: Field, reach: int) -> np.ndarray:
    """On every rank, δ(k) for |k| < reach + 1, laid out as by rfftn for a side of 2 × reach + 1."""
    n, (all_n, _, _) = frequencies(2 * reach + 1), field.tables
    modes = np.zeros((len(n), len(n), reach + 1), np.complex64)
    across = np.add.outer(n**2, n[: reach + 1] ** 2)

    def keep(y: int, sheets: list[np.ndarray]) -> None:
        if abs(all_n[y]) <= reach:
            inside = across + all_n[y] ** 2 < (reach + 1) ** 2
            np.copyto(modes[:, all_n[y]], field.contrast(y, sheets, reach + 1)[n], where=inside)

    each_sheet([field], keep)
    return field.team.sum(modes, in_place=True)


def _paint_squares(
    tracers: Tracers, mass: float, mesh: int, scheme: str, interlaced: bool
) -> tuple[Field, float]:
    """The field of the squared weights, and Σ(w / mass)³."""
    cubes = np.zeros(1)

    def chunks() -> Iterator[Chunk]:
        for positions, weights in tracers.chunks():
            # Near 1, so that the squares fit in the grid's float32.
            relative = np.multiply(np.asarray(weights), tracers.count / mass, dtype=float)
            cubes[0] += np.einsum("i,i,i", relative, relative, relative)
            yield positions, np.square(relative, out=relative)

    field = replace(tracers, chunks=chunks).paint(mesh, scheme, interlaced)
    return field, tracers.team.sum(cubes)[0] / tracers.count**3


def _even_part(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Re(first × second*), averaged over the signs of k's components; by (|kx|, |ky|, |kz|)."""
    n = np.arange(first.shape[2])
    even = np.zeros((len(n),) * 3)
    for x in frequencies(len(first)):
        product = (first[x] * second[x].conj()).real
        even[abs(x)] += (product[n] + product[-n]) / (4 if x else 2)
    return even
