"""Marks: weights that depend on the density around each point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.mesh.assignment import check_mesh
from hpcosmo.mesh.interpolation import Interpolator
from hpcosmo.mesh.slabs import Chunk
from hpcosmo.statistics.tracers import Tracers

# Within these, every mark fits in a float32.
_MOST_EXPONENT = 8.0
_LEAST_OFFSET = 1e-3


@dataclass(frozen=True)
class Mark:
    """The weight m = [(1 + δ_s) / (1 + δ_s + δ_R)]^p of a marked spectrum.

    δ_R is the density contrast around a point. The points are painted with CIC, the mesh is
    averaged over the nodes within R of each node, and that is interpolated with CIC.

    - `radius`: R, in Mpc/h; from one cell to under half the box
    - `exponent`: p, from −8 to 8. A positive one weighs voids up
    - `offset`: δ_s, at least 0.001. A larger one makes the mark depend less on the density
    - `mesh`: cells per side for δ_R; by default the spectrum's. Fix it to compare other meshes
    """

    radius: float = 10.0
    exponent: float = 2.0
    offset: float = 0.25
    mesh: int | None = None

    def __post_init__(self) -> None:
        require_positive("the mark's radius", self.radius)
        if not abs(self.exponent) <= _MOST_EXPONENT:
            raise UserError(
                f"the mark's exponent must lie within ±{_MOST_EXPONENT:g}, not {self.exponent}"
            )
        if not _LEAST_OFFSET <= self.offset < np.inf:
            raise UserError(f"the mark's offset must be {_LEAST_OFFSET} or more, not {self.offset}")
        for name in ("radius", "exponent", "offset"):  # numpy's scalars too, for files' headers
            object.__setattr__(self, name, float(getattr(self, name)))

    def mesh_beside(self, spectrum_mesh: int) -> int:
        return spectrum_mesh if self.mesh is None else self.mesh


def require_mark(mark: object) -> None:
    if not isinstance(mark, Mark):
        raise UserError(f"mark must be a Mark, such as Mark(radius=10), not {mark!r}")


def marked(tracers: Tracers, mark: Mark, spectrum_mesh: int) -> Tracers:
    """The same points, with each weight multiplied by its mark. Collective."""
    box_size, mesh = tracers.box_size, mark.mesh_beside(spectrum_mesh)
    check_mesh(box_size, mesh, "cic")
    cells = mark.radius * mesh / box_size * (1 + 1e-7)  # nodes on the sphere count
    if not 1 <= cells < mesh / 2:
        raise UserError(
            f"the mark's radius ({mark.radius:g} Mpc/h) must be at least a cell "
            f"({box_size / mesh:g}) and under half the box ({box_size / 2:g}); change it, or the "
            "mesh"
        )

    def chunks() -> Iterator[Chunk]:
        for chunk in tracers.chunks():
            positions, weights = density.own(chunk)
            marks = density.at(positions)  # 1 + δ_R, and then in place
            np.maximum(marks, 0, out=marks)
            marks += mark.offset
            np.divide(1 + mark.offset, marks, out=marks)
            marks **= mark.exponent
            if weights is not None:
                marks *= weights
            yield positions, marks

    field = tracers.paint(mesh, "cic", interlaced=False)
    (grid,) = field.grids
    grid.convolve_slabs(_top_hat(cells, mesh), 1 / field.mass, tracers.team)
    density = Interpolator(grid, box_size, tracers.team)
    return replace(tracers, chunks=chunks)


def _top_hat(radius: float, mesh: int) -> Callable[[int], np.ndarray]:
    """The transform of the mean over the nodes within `radius` cells: at |ky|, by (|kx|, |kz|).

    The ball is even along each axis, so its transform is a sum of cosines over one octant.
    """
    steps = np.arange(int(radius) + 1)
    mirrored = np.where(steps, 2, 1)
    cosines = mirrored * np.cos(2 * np.pi / mesh * np.outer(np.arange(mesh // 2 + 1), steps))
    # The ball's column at (x, z) holds this many nodes with y ≥ 0.
    room = radius**2 - np.add.outer(steps**2, steps**2)
    heights = np.searchsorted(steps**2, room, side="right")
    columns = np.pad(cosines.cumsum(axis=1), ((0, 0), (1, 0)))  # by (|ky|, height)
    nodes = mirrored @ columns[0, heights] @ mirrored
    return lambda y: (cosines @ columns[y, heights] @ cosines.T / nodes).astype(np.float32)
