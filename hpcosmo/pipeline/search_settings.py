"""What a search varies, and how it simulates."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pydantic import NonNegativeInt, PositiveFloat, model_validator

from hpcosmo.core.agreement import option_name
from hpcosmo.core.errors import UserError, naming
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.draws import LinearPower
from hpcosmo.cosmology.linear_family import LinearFamily
from hpcosmo.cosmology.linear_table import LinearSpectra, LinearTable
from hpcosmo.cosmology.parameters import flat_parameters
from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.inference.likelihood import Columns
from hpcosmo.inference.posterior import Ranges
from hpcosmo.models.dark_matter import ranges
from hpcosmo.models.dark_matter.observation import FEWEST_CELLS
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.snapshots.headers import Header

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Pair = tuple[PositiveFloat, PositiveFloat]

_WIDE = {"omega_m": (0.07, 0.7), "sigma_8": (0.4, 1.3)}
_LEAST_DARK_MATTER = 0.015
_SHAPE = ("omega_b", "h", "n_s")
_NOT_FOR_THE_SOLVER = {"box_size", "redshift", "redshifts", "ages", "fixed_amplitude"}
_START = 49.0  # P³M's initial redshift, between those of most codes


class SearchSettings(Settings):
    omega_m: Pair | None = None
    sigma_8: Pair | None = None
    start: Pair | None = None
    solver: dict[str, Any] = {}  # noqa: RUF012 (pydantic copies it)
    own_solver: bool = False
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ranges.TARGETS:
            if (bounds := getattr(self, name)) and bounds[0] == bounds[1]:
                raise ValueError(f"the range of {name} needs two different ends")
        if taken := sorted(_NOT_FOR_THE_SOLVER & self.solver.keys()):
            raise ValueError(f"the search sets {taken[0]} itself; leave it out")
        return self

    def simulation(self, header: Header) -> SimulationSettings:
        """The runs have the snapshot's box and redshift and, by default, its particles."""
        side = header.ready_grid[0] if header.ready_grid else header.particles ** (1 / 3)
        redshift = header.parameters["redshift"]
        options: dict[str, Any] = {"solver": "p3m", "particles": 2 * round(side / 2)}
        if self.solver.get("solver", "p3m") == "p3m" and not self.own_solver:
            options["initial_redshift"] = max(_START, 4 * redshift)
        options |= self.solver | {"box_size": header.box_size, "redshift": redshift}
        settings = SimulationSettings.checked(options, header.name)
        if min(side, settings.particles) < FEWEST_CELLS - 0.5:
            raise UserError(f"{header.name}: a search needs {FEWEST_CELLS}³ particles or more")
        if self.own_solver and not header.ready_grid and settings.particles**3 != header.particles:
            raise UserError(
                f"{header.name}: has {header.particles} particles, and the runs "
                f"{settings.particles}³, so their solver is not its own; leave out --own-solver"
            )
        return settings


class Space(NamedTuple):
    """The cosmologies that a search may reach."""

    free: Ranges
    held: dict[str, float]
    spectra: Callable[[Columns], LinearSpectra]
    initial_power: Callable[[Cosmology], LinearPower]


def space_of(
    header: Header, settings: SearchSettings, table: LinearTable, comm: Intracomm
) -> Space:
    """The shipped table of spectra can marginalise Ωb, h or n_s, and CAMB can leave its range."""
    stated, redshift = header.parameters, header.parameters["redshift"]
    cosmology = flat_parameters(header.name, stated)
    given = {name: sorted(one) for name in ranges.TARGETS if (one := getattr(settings, name))}
    asked: Ranges = {name: (low, high) for name, (low, high) in given.items()}
    fault = ranges.outside_range(cosmology)
    for name, (low, high) in asked.items():
        if low < ranges.RANGES[name][0] or high > ranges.RANGES[name][1]:
            fault = fault or f"the range of {name} goes beyond the shipped model's"
    unknown = [name for name in _SHAPE if name not in stated]
    if unknown and fault:
        options = ", ".join(map(option_name, unknown))
        raise UserError(f"{header.name}: {fault}; a search there needs {options}")
    if unknown:
        free, held = ranges.free_and_held(stated)
        return Space(free | asked, held, table.spectra, lambda one: table.initial_power(vars(one)))

    fixed = FixedParameters.from_stated(header.name, stated)
    lowest = max(_WIDE["omega_m"][0], fixed.least_omega_m + _LEAST_DARK_MATTER)
    free = _WIDE | {"omega_m": (lowest, _WIDE["omega_m"][1])} | asked
    with naming("the ranges of the search"):
        for omega_m, sigma_8 in zip(*free.values(), strict=True):
            fixed.at(omega_m, sigma_8)
    family = LinearFamily(fixed, free["omega_m"], redshift, comm)
    return Space(free, fixed.values | {"redshift": redshift}, family.spectra, family.initial_power)
