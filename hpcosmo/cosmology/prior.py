"""The distribution of a suite's cosmologies. The defaults are the paper's."""

from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.parameters import Cosmology, require_physical
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable


class OmegaMatterRange(Settings):
    low: float = 0.25
    high: float = 0.35


class AmplitudeNormal(Settings):
    mean: float = Field(default=3.089, gt=-10, lt=5)
    std: NonNegativeFloat = Field(default=0.036, le=0.5)


class Prior(Settings):
    """Ωm uniform, ln(10¹⁰ A_s) normal, the rest fixed; σ8 follows from them."""

    omega_m: OmegaMatterRange = OmegaMatterRange()
    ln_1e10_a_s: AmplitudeNormal = AmplitudeNormal()
    baryon_fraction: float = Field(default=FixedParameters.baryon_fraction, gt=0, lt=1)
    omega_b: float | None = None
    h: float = FixedParameters.h
    n_s: float = FixedParameters.n_s

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.omega_m.low > self.omega_m.high:
            raise ValueError("omega_m.low must not exceed omega_m.high")
        require_physical(omega_m=self.omega_m.high)
        self.cosmology(self.omega_m.low, sigma_8=1.0)
        return self

    @property
    def fixed(self) -> FixedParameters:
        return FixedParameters(self.h, self.n_s, self.omega_b, self.baryon_fraction)

    def cosmology(self, omega_m: float, sigma_8: float) -> Cosmology:
        omega_b = self.fixed.baryons(omega_m)
        return Cosmology(omega_m=omega_m, sigma_8=sigma_8, omega_b=omega_b, h=self.h, n_s=self.n_s)

    def draw(self, rng: np.random.Generator, linear: SpectrumTable) -> Cosmology:
        omega_m = rng.uniform(self.omega_m.low, self.omega_m.high)
        ln_1e10_a_s = rng.normal(self.ln_1e10_a_s.mean, self.ln_1e10_a_s.std)
        return self.cosmology(omega_m, linear.sigma_8(omega_m, ln_1e10_a_s))
