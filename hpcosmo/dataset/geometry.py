"""How cubes are binned."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from hpcosmo.core.settings import Settings
from hpcosmo.mesh.assignment import grid_bytes

Scheme = Literal["ngp", "cic", "tsc", "pcs"]
MeshSize = Annotated[int, Field(ge=4, le=16384)]


class Binning(Settings):
    grid: MeshSize = 64  # voxels per side
    scheme: Scheme = "cic"
    spectrum_mesh: MeshSize | None = None  # `grid` if not given

    def in_box(self, box_size: float) -> "Geometry":
        mesh = self.spectrum_mesh or self.grid
        return Geometry(box_size=box_size, grid=self.grid, scheme=self.scheme, spectrum_mesh=mesh)


class Geometry(Settings):
    """What all cubes of a dataset share, and a model expects."""

    box_size: PositiveFloat  # Mpc/h
    grid: MeshSize
    scheme: Scheme
    spectrum_mesh: MeshSize

    def reduction_bytes(self, particles: int) -> int:
        """Memory for the grids that reduce this many particles to a cube."""
        density = grid_bytes(particles, self.grid)
        return density + 2 * grid_bytes(particles, self.spectrum_mesh)
