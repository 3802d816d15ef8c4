"""One flat ΛCDM cosmology."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import require_choice
from hpcosmo.cosmology.boltzmann import THEORIES
from hpcosmo.cosmology.growth import Growth
from hpcosmo.cosmology.parameters import Parameters, require_physical
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable


@dataclass(frozen=True, kw_only=True)
class Cosmology(Parameters):
    """Flat ΛCDM with massless neutrinos. `omega_m` includes the baryons."""

    @classmethod
    def from_a_s(cls, ln_1e10_a_s: float, **others: float) -> Self:
        """The cosmology with this primordial amplitude, at k = 0.05/Mpc, in place of σ8."""
        unit = cls(sigma_8=1.0, **others)
        return replace(unit, sigma_8=unit._table().sigma_8(unit.omega_m, ln_1e10_a_s))

    @property
    def ln_1e10_a_s(self) -> float:
        return self._table().ln_1e10_a_s(self.omega_m, self.sigma_8)

    def growth_factor(self, redshift: float) -> float:
        """Linear growth, 1 at redshift 0."""
        require_physical(redshift=redshift)
        return float(Growth(self.omega_m).factors(1 / (1 + redshift))[0])

    def linear_power(self, k: ArrayLike, redshift: float = 0.0) -> np.ndarray:
        """CAMB's z = 0 spectrum times the squared growth factor, in (Mpc/h)³ at k in h/Mpc."""
        today = self._table().power(k, self.omega_m, self.sigma_8)
        return today * self.growth_factor(redshift) ** 2

    def nonlinear_power(
        self, k: ArrayLike, redshift: float = 0.0, theory: str = "halofit"
    ) -> np.ndarray:
        """The halofit (Takahashi) or HMcode-2020 spectrum in (Mpc/h)³ at k in h/Mpc."""
        require_choice("theory", theory, THEORIES)
        require_physical(redshift=redshift)
        table = self._table(self.sigma_8, theory, redshift)
        return table.power(k, self.omega_m, self.sigma_8)

    def _table(
        self, sigma_8: float = 1.0, theory: str = "linear", redshift: float = 0.0
    ) -> SpectrumTable:
        fixed = FixedParameters(self.h, self.n_s, self.omega_b)
        omega_m = (self.omega_m, self.omega_m)
        return SpectrumTable(fixed, omega_m, (sigma_8, sigma_8), theory, redshift)
