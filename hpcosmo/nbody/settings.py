"""What defines a simulation, apart from its cosmology and seed."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from hpcosmo.core.settings import Settings

EvenSize = Annotated[int, Field(ge=4, le=8192, multiple_of=2)]


class SimulationSettings(Settings):
    box_size: PositiveFloat = 128.0  # Mpc/h
    particles: EvenSize = 128  # per side
    mesh: EvenSize | None = None  # force cells per side; twice `particles` if not given
    steps: int = Field(default=20, ge=1, le=10_000)
    solver: Literal["cola"] = "cola"
    initial_redshift: float = Field(default=19.0, gt=0, le=1000)
    redshift: float = Field(default=0.0, ge=0)
    fixed_amplitude: bool = False
    invert_phases: bool = False

    @model_validator(mode="after")
    def _check_redshifts(self) -> Self:
        if self.redshift >= self.initial_redshift:
            raise ValueError("redshift must be below initial_redshift")
        return self

    @property
    def force_mesh(self) -> int:
        return self.mesh or 2 * self.particles

    @property
    def peak_bytes(self) -> int:
        """Positions, momenta and two displacements for each particle, and the force mesh."""
        return 48 * self.particles**3 + 4 * self.force_mesh**2 * (self.force_mesh + 2)
