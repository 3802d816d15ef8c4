"""The list of cosmological parameters. Options, headers, priors and tables all follow it."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, NamedTuple, get_type_hints

import numpy as np

from hpcosmo.core.errors import UserError, require_choice

_EV_PER_OMEGA_NU_H2 = 93.14
_FLAT = 2e-3  # a smaller |Ωk| is a header's rounding, or radiation; it changes growth by 0.1%


class About(NamedTuple):
    meaning: str
    limits: tuple[float, float]
    latex: str


@dataclass(frozen=True, kw_only=True)
class Parameters:
    """The numbers that define a flat universe; `Cosmology` adds what follows from them."""

    omega_m: Annotated[float, About("Ωm, all the matter", (0.02, 1.0), r"\Omega_\mathrm{m}")]
    sigma_8: Annotated[float, About("σ8, linear, at z = 0", (1e-6, 3.0), r"\sigma_8")]
    omega_b: Annotated[float, About("Ωb, the baryons", (0.002, 0.5), r"\Omega_\mathrm{b}")] = 0.049
    h: Annotated[float, About("H0 over 100 km/s/Mpc", (0.2, 1.5), "h")] = 0.7
    n_s: Annotated[float, About("The primordial tilt", (0.5, 1.5), r"n_\mathrm{s}")] = 0.96
    w_0: Annotated[float, About("Dark energy's w today", (-3.0, -0.3), "w_0")] = -1.0
    w_a: Annotated[float, About("Its change: w = w0 + wa (1 − a)", (-3.0, 3.0), "w_a")] = 0.0
    m_nu: Annotated[float, About("The neutrinos' summed mass in eV", (0, 3.0), r"M_\nu")] = 0.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():  # numpy's scalars and integers too
            object.__setattr__(self, name, float(value))
        require_physical(**vars(self))
        if self.omega_b >= self.omega_m:
            raise UserError(f"omega_b ({self.omega_b:g}) must be below omega_m ({self.omega_m:g})")
        if self.omega_b >= self.omega_cold:
            raise UserError(
                f"omega_m ({self.omega_m:g}) must exceed omega_b ({self.omega_b:g}) plus the "
                f"neutrinos' {self.omega_nu:.3g} (m_nu = {self.m_nu:g} eV), which it includes"
            )
        if self.w_0 + self.w_a > 0:
            raise UserError(
                f"w_0 + w_a ({self.w_0 + self.w_a:g}) must not be above 0: "
                "such dark energy would dominate the early universe"
            )

    @property
    def omega_nu(self) -> float:
        """Ων, the massive neutrinos' part of `omega_m`."""
        return neutrino_density(self.m_nu, self.h)

    @property
    def omega_cold(self) -> float:
        """The rest of `omega_m`: cold dark matter and baryons."""
        return self.omega_m - self.omega_nu


PARAMETERS: dict[str, About] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Parameters, include_extras=True).items()
}

DEFAULTS: dict[str, float] = {
    field.name: field.default for field in fields(Parameters) if field.default is not MISSING
}

# All that a header, a table or the user can state about a snapshot.
FACTS = PARAMETERS | {
    "redshift": About("The redshift", (0.0, 1000.0), "z"),
    "omega_k": About("Ωk, the curvature", (-1.0, 1.0), r"\Omega_k"),
}


def neutrino_density(m_nu: float, h: float) -> float:
    """Ων today, for a summed mass in eV."""
    return m_nu / (_EV_PER_OMEGA_NU_H2 * h**2)


def require_physical(**parameters: float | None) -> None:
    """Refuse any of the given values that lies outside its limits."""
    for name, value in parameters.items():
        require_choice("parameter", name, FACTS)
        low, high = FACTS[name].limits
        if value is not None and not low <= value <= high:
            raise UserError(f"{name} must lie between {low:g} and {high:g}, not {value:g}")


def with_baryon_fraction(parameters: dict) -> dict:
    """With Ωb/Ωm, if they have both. The values may be numbers or columns."""
    if not {"omega_b", "omega_m"} <= parameters.keys() or not np.all(parameters["omega_m"]):
        return parameters
    return {"baryon_fraction": parameters["omega_b"] / parameters["omega_m"]} | parameters


def is_flat(omega_k: float) -> bool:
    return abs(omega_k) <= _FLAT


def flat_parameters(source: object, stated: Mapping[str, float]) -> dict[str, float]:
    """The cosmological parameters among a file's facts. A curved universe is refused."""
    if not is_flat(stated.get("omega_k", 0.0)):
        raise UserError(
            f"{source}: has curvature (omega_k = {stated['omega_k']:.3g}), "
            "and hpcosmo's theory and solvers cover only flat universes"
        )
    return {name: float(stated[name]) for name in PARAMETERS if name in stated}
