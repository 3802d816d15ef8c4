"""How cubes are binned."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from hpcosmo.core.settings import Settings
from hpcosmo.mesh.assignment import grid_bytes
from hpcosmo.sets.cosine_basis import basis_indices

Scheme = Literal["ngp", "cic", "tsc", "pcs"]
MeshSize = Annotated[int, Field(ge=4, le=16384)]

_BASIS_RADIUS = 18.0


class Binning(Settings):
    grid: MeshSize = 64  # voxels per side
    scheme: Scheme = "cic"
    spectrum_mesh: MeshSize | None = None  # `grid` if not given
    # For the double-basis estimator: sub-cubes of particles per side, and the largest frequency.
    sets: Annotated[int, Field(ge=1, le=256)] | None = None
    basis_radius: Annotated[float, Field(ge=1, le=64)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.basis_radius and not self.sets:
            raise ValueError("basis_radius needs sets, the sub-cubes per side")
        return self

    def in_box(self, box_size: float) -> "Geometry":
        mesh = self.spectrum_mesh or self.grid
        return Geometry.checked(
            self.as_dict() | {"box_size": box_size, "spectrum_mesh": mesh}, "binning"
        )


class Geometry(Binning):
    """What all cubes of a dataset share, and a model expects."""

    box_size: PositiveFloat  # Mpc/h
    spectrum_mesh: MeshSize

    @property
    def voxel_size(self) -> float:
        return self.box_size / self.grid

    @property
    def radius(self) -> float:
        return self.basis_radius or _BASIS_RADIUS

    @property
    def coefficients_shape(self) -> tuple[int, int]:
        """A cube's sub-cubes, and basis functions."""
        return (self.sets**3, len(basis_indices(3, self.radius))) if self.sets else (0, 0)

    @property
    def cube_bytes(self) -> int:
        return 4 * (self.grid**3 + math.prod(self.coefficients_shape))

    @property
    def summary_bytes(self) -> int:
        """Memory for the fields that a cube's summaries are worked out from."""
        return 60 * self.grid**3

    def gpu_bytes(self, particles: int) -> int:
        """As `reduction_bytes`, on a GPU, which keeps modes apart and sums them by rows."""
        return self.reduction_bytes(particles) + 20 * self.spectrum_mesh**3

    def reduction_bytes(self, particles: int) -> int:
        """Memory for the grids that reduce this many particles to a cube."""
        density = grid_bytes(particles, self.grid) + 28 * math.prod(self.coefficients_shape)
        return density + 2 * grid_bytes(particles, self.spectrum_mesh)
