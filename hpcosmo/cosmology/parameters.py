"""The list of cosmological parameters. Options, headers, priors and tables all follow it."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, get_type_hints

from hpcosmo.core.errors import UserError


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
        require_physical(**vars(self))
        if self.omega_b >= self.omega_m:
            raise UserError(f"omega_b ({self.omega_b}) must be below omega_m ({self.omega_m})")


PARAMETERS: dict[str, About] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Parameters, include_extras=True).items()
}

# All that a header, a table or the user can state about a snapshot.
FACTS = PARAMETERS | {
    "redshift": About("The redshift", (0.0, 1000.0), "z"),
    "omega_k": About("Ωk, the curvature", (-1.0, 1.0), r"\Omega_k"),
}


def require_physical(**parameters: float | None) -> None:
    """Refuse any of the given values that lies outside its limits."""
    for name, value in parameters.items():
        low, high = FACTS[name].limits
        if value is not None and not low <= value <= high:
            raise UserError(f"{name} must lie between {low:g} and {high:g}, not {value:g}")
