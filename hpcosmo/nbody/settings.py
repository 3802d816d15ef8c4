"""What defines a simulation, apart from its cosmology and seed."""

from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, Self, TypedDict

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.background import age_at, scale_factor_at
from hpcosmo.cosmology.parameters import Parameters

EvenSize = Annotated[int, Field(ge=4, le=8192, multiple_of=2)]
Outputs = Field(default=None, min_length=1, max_length=1000)

# A uniform ball of this radius has the central potential of a Plummer sphere of radius 1.
BALL_PER_PLUMMER = 1.5

NEWEST_SOLVER: Final = 2

_P3M_STEPS = 200
_MESH_STEPS, _MOST_SUBSTEPS = 50, 4  # P³M's further steps are substeps, up to this many each
# Pairs that are closer than this many spacings, or than this many Mpc/h over the mesh's steps
# (twice the path of a cluster's particle in one), change too fast for those steps.
_CLOSE_SPACINGS, _CLOSE_TIMES_STEPS = 0.35, 22.0
_PAIR_REACH = 6.0  # cells
_LEAST_SOFTENING = 1 / 25  # of the particles' spacing
# Mpc/h, about the path of a particle in a cluster over a run, divided by what a step may cover
# in softening lengths.
_SOFTENING_TIMES_STEPS = 6.0


class SimulationOptions(TypedDict, total=False):
    """The types of `simulate`'s keywords, which are fields of `SimulationSettings`."""

    mesh: int | None
    steps: int
    solver: Literal["cola", "p3m"]
    initial_redshift: float
    redshift: float
    fixed_amplitude: bool
    invert_phases: bool
    phases_of: int | None
    initial_cutoff: float | None
    initial_differences: bool | None
    lattice_offset: tuple[float, float, float] | None
    sharpening: float | None
    softening: float | None
    pair_reach: float | None
    solver_version: Literal[1, 2] | None


class EpochOptions(SimulationOptions, total=False):
    redshifts: Sequence[float] | None
    ages: Sequence[float] | None


class SimulationSettings(Settings):
    box_size: PositiveFloat = 128.0  # Mpc/h
    particles: EvenSize = 128  # per side
    mesh: EvenSize | None = None  # force cells per side; twice `particles` if not given
    steps: int = Field(default=20, ge=1, le=10_000)
    solver: Literal["cola", "p3m"] = "cola"
    initial_redshift: float = Field(default=19.0, gt=0, le=1000)
    redshift: NonNegativeFloat = 0.0
    redshifts: list[NonNegativeFloat] | None = Outputs  # several outputs in place of `redshift`
    ages: list[PositiveFloat] | None = Outputs  # likewise, in Gyr since the Big Bang
    fixed_amplitude: bool = False
    invert_phases: bool = False
    phases_of: EvenSize | None = None  # take the phases of a run with this many particles a side
    initial_cutoff: PositiveFloat | None = None  # largest initial k, over the particles' Nyquist
    initial_differences: bool | None = None  # initial gradients by 4th-order differences
    lattice_offset: tuple[float, float, float] | None = None  # in cells; half a cell if not given
    sharpening: Annotated[float, Field(ge=0, le=2)] | None = None  # COLA: CIC windows removed; 1
    softening: PositiveFloat | None = None  # P³M: Plummer-equivalent Mpc/h
    pair_reach: Annotated[float, Field(ge=2, le=8)] | None = None  # P³M: cells
    solver_version: Literal[1, 2] | None = None  # the newest, unless a suite began with another

    @model_validator(mode="before")
    @classmethod
    def _default_steps(cls, given: Any) -> Any:
        is_p3m = isinstance(given, dict) and given.get("solver") == "p3m"
        return {"steps": _P3M_STEPS} | given if is_p3m else given

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.redshift, self.redshifts, self.ages))) > 1:
            raise ValueError("give only one of redshift, redshifts and ages")
        if max(self.redshifts or [self.redshift]) >= self.initial_redshift:
            raise ValueError("redshift must be below initial_redshift")
        if self.phases_of and self.phases_of < self.particles:
            raise ValueError("phases_of must be at least particles")
        if self.solver == "cola" and (self.softening or self.pair_reach):
            raise ValueError("softening and pair_reach need solver = 'p3m'")
        if self.solver == "p3m" and self.force_mesh < 2 * self.reach:
            raise ValueError(f"P³M needs a mesh of at least {2 * self.reach:g} cells a side")
        ball_radius = BALL_PER_PLUMMER * self.softening_length
        if self.solver == "p3m" and ball_radius > self.reach * self.cell_size:
            raise ValueError("the softening exceeds the pairs' reach; lower it, or the mesh")
        return self

    @property
    def force_mesh(self) -> int:
        return self.mesh or 2 * self.particles

    @property
    def cell_size(self) -> float:
        return self.box_size / self.force_mesh

    @property
    def reach(self) -> float:
        return self.pair_reach or _PAIR_REACH

    @property
    def softening_length(self) -> float:
        """By default no smaller than the steps can follow, as that would heat the halos."""
        followed = min(_SOFTENING_TIMES_STEPS / self.steps, self.cell_size)
        return self.softening or max(_LEAST_SOFTENING * self.box_size / self.particles, followed)

    @property
    def windows_removed(self) -> float:
        return 1.0 if self.sharpening is None else self.sharpening

    @property
    def substeps(self) -> int:
        """Of each of the mesh's steps, for P³M's close pairs."""
        if self.solver == "cola" or self.solver_version == 1:
            return 1
        return min(max(round(self.steps / _MESH_STEPS), 1), _MOST_SUBSTEPS)

    @property
    def mesh_steps(self) -> int:
        return round(self.steps / self.substeps)

    @property
    def close_radius(self) -> float:
        """In Mpc/h: within it, P³M's pair forces take substeps."""
        spacing, core = self.box_size / self.particles, BALL_PER_PLUMMER * self.softening_length
        close = max(_CLOSE_SPACINGS * spacing, _CLOSE_TIMES_STEPS / self.mesh_steps, core)
        return min(close, self.reach * self.cell_size)

    @property
    def outputs(self) -> int:
        return len(set(self.ages or self.redshifts or [0]))

    def output_redshifts(self, cosmology: Parameters) -> list[float]:
        """From the earliest to the latest."""
        if not self.ages:
            return sorted(set(self.redshifts or [self.redshift]), reverse=True)
        ages = sorted(set(self.ages))
        start, today = age_at(cosmology, 1 / (1 + self.initial_redshift)), age_at(cosmology, 1.0)
        if ages[0] <= start or ages[-1] > today:
            raise UserError(
                f"at omega_m = {cosmology.omega_m:.4g} and h = {cosmology.h:.4g} the ages must "
                f"lie between initial_redshift and 0, that is from {start:.3g} to {today:.4g} Gyr"
            )
        return [1 / scale_factor_at(cosmology, age) - 1 for age in ages]

    @property
    def gpu_bytes(self) -> int:
        """On a GPU, where a transform needs the field, its modes, a copy and a workspace."""
        per_particle = 48 if self.outputs == 1 else 96
        return per_particle * self.particles**3 + 18 * self.force_mesh**3

    @property
    def peak_bytes(self) -> int:
        """Positions, momenta, and displacements or trees; the mesh and its Green's functions."""
        per_particle = (48 if self.solver == "cola" else 100) + (48 if self.outputs > 1 else 0)
        per_cell = 5.5 if self.solver == "cola" and self.solver_version != 1 else 4.5
        cells = self.force_mesh**2 * (self.force_mesh + 4)
        noise = 4 * (self.phases_of or 0) ** 3
        return per_particle * self.particles**3 + int(per_cell * cells) + noise
