"""One flat cosmology, and what follows from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.agreement import option_name
from hpcosmo.core.errors import UserError, naming, require_choice
from hpcosmo.cosmology.background import age_at, expansion_rate
from hpcosmo.cosmology.boltzmann import THEORIES, Matter
from hpcosmo.cosmology.growth import Growth
from hpcosmo.cosmology.parameters import (
    DEFAULTS,
    PARAMETERS,
    Parameters,
    flat_parameters,
    require_physical,
)
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable, camb_redshift


@dataclass(frozen=True, kw_only=True)
class Cosmology(Parameters):
    """A flat universe, with evolving dark energy and massive neutrinos if wanted.

    - `omega_m`: the density of all the matter today, baryons and massive neutrinos included
    - `sigma_8`: the linear amplitude of all the matter at redshift 0
    - `omega_b`: the density of the baryons
    - `h`: H0 over 100 km/s/Mpc
    - `n_s`: the primordial tilt
    - `w_0`, `w_a`: dark energy has w = w0 + wa (1 − a)
    - `m_nu`: the summed mass of three equal neutrinos, in eV

    Values that are not physical raise a `UserError`.
    """

    @classmethod
    def from_a_s(cls, ln_1e10_a_s: float, **others: float) -> Self:
        """The cosmology with this primordial amplitude, at k = 0.05/Mpc, in place of σ8."""
        unit = cls(sigma_8=1.0, **others)
        return replace(unit, sigma_8=unit._table().sigma_8(unit.omega_m, ln_1e10_a_s))

    @classmethod
    def from_stated(cls, source: object, stated: Mapping[str, float], **defaults: float) -> Self:
        """The cosmology that a file states, such as a snapshot's `contents.parameters`.

        `defaults`, and then the class's own, fill in what it lacks. Curvature is refused, in a
        message that names `source`.
        """
        values = defaults | flat_parameters(source, stated)
        for name in PARAMETERS:
            if name not in DEFAULTS | values:
                raise UserError(f"{source}: does not state {name}; give {option_name(name)}")
        with naming(source):
            return cls(**values)

    @property
    def ln_1e10_a_s(self) -> float:
        """ln(10¹⁰ A_s), the primordial amplitude at k = 0.05/Mpc."""
        return self._table().ln_1e10_a_s(self.omega_m, self.sigma_8)

    def expansion_rate(self, redshift: float) -> float:
        """H/H0 at a redshift. Radiation is left out, and neutrinos count as matter."""
        return float(expansion_rate(self, _scale_factor(redshift)))

    def age(self, redshift: float = 0.0) -> float:
        """The time since the Big Bang at a redshift, in Gyr."""
        return age_at(self, _scale_factor(redshift))

    def growth_factor(self, redshift: float) -> float:
        """The cold matter's linear growth where neutrinos stream freely; 1 at redshift 0."""
        return float(Growth(self).factors(_scale_factor(redshift))[0])

    def linear_power(
        self, k: ArrayLike, redshift: float = 0.0, matter: Matter = "total"
    ) -> np.ndarray:
        """The linear spectrum in (Mpc/h)³ at k in h/Mpc, of the "total" or the "cold" matter.

        It is CAMB's at redshift 0 times the squared growth factor. Massive neutrinos make growth
        depend on scale, so with them it is CAMB's at the redshift itself.
        """
        require_physical(redshift=redshift)
        anchor = camb_redshift(self, redshift)
        power = self._table(redshift=anchor, matter=matter).power(k, self.omega_m, self.sigma_8)
        return power if anchor == redshift else power * self.growth_factor(redshift) ** 2

    def nonlinear_power(
        self, k: ArrayLike, redshift: float = 0.0, theory: str = "halofit", matter: Matter = "total"
    ) -> np.ndarray:
        """The non-linear spectrum in (Mpc/h)³ at k in h/Mpc, of the "total" or the "cold" matter.

        `theory` is "halofit" (Takahashi's) or "hmcode" (2020).
        """
        require_choice("theory", theory, THEORIES)
        require_physical(redshift=redshift)
        table = self._table(self.sigma_8, theory, redshift, matter)
        return table.power(k, self.omega_m, self.sigma_8)

    def _table(
        self,
        sigma_8: float = 1.0,
        theory: str = "linear",
        redshift: float = 0.0,
        matter: Matter = "total",
    ) -> SpectrumTable:
        omega_m = (self.omega_m, self.omega_m)
        fixed = FixedParameters.of(self)
        return SpectrumTable(fixed, omega_m, (sigma_8, sigma_8), theory, redshift, matter=matter)


def _scale_factor(redshift: float) -> float:
    require_physical(redshift=redshift)
    return 1 / (1 + redshift)
