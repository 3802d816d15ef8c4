"""The distribution of a suite's cosmologies. The defaults are the paper's."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator

from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable
from hpcosmo.parallel.sharing import map_over_ranks

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_OPTIONAL = ("omega_b", "h", "n_s")


class Range(Settings):
    low: float
    high: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError("low must not exceed high")
        return self

    def at(self, fraction: float) -> float:
        return float(self.low + (self.high - self.low) * fraction)


class OmegaMatterRange(Range):
    low: float = 0.25
    high: float = 0.35


class AmplitudeNormal(Settings):
    mean: float = Field(default=3.089, gt=-10, lt=5)
    std: NonNegativeFloat = Field(default=0.036, le=0.5)


@dataclass(frozen=True)
class Draw:
    """A cosmology, with a table that holds its linear spectrum."""

    cosmology: Cosmology
    table: SpectrumTable

    def power(self, k: np.ndarray) -> np.ndarray:
        return self.table.power(k, self.cosmology.omega_m, self.cosmology.sigma_8)

    @property
    def parameters(self) -> dict[str, float]:
        amplitude = self.table.ln_1e10_a_s(self.cosmology.omega_m, self.cosmology.sigma_8)
        return vars(self.cosmology) | {"ln_1e10_a_s": amplitude}


class Prior(Settings):
    """ln(10¹⁰ A_s) is normal, each range is uniform, and σ8 follows from them."""

    omega_m: OmegaMatterRange = OmegaMatterRange()
    ln_1e10_a_s: AmplitudeNormal = AmplitudeNormal()
    baryon_fraction: float = Field(default=0.157, gt=0, lt=1)
    omega_b: float | Range | None = None
    h: float | Range = 0.7
    n_s: float | Range = 0.96
    design: Literal["latin", "sobol"] | None = None  # independent draws if not given

    @model_validator(mode="after")
    def _check(self) -> Self:
        for omega_m in (self.omega_m.low, self.omega_m.high):
            for end in (0.0, 1.0):
                _cosmology(self._fixed([end] * len(self._ranges)), omega_m, sigma_8=1.0)
        return self

    @property
    def _ranges(self) -> list[str]:
        return [name for name in _OPTIONAL if isinstance(getattr(self, name), Range)]

    def _fixed(self, fractions: Sequence[float]) -> FixedParameters:
        values = {name: getattr(self, name) for name in _OPTIONAL}
        for name, fraction in zip(self._ranges, fractions, strict=True):
            values[name] = values[name].at(fraction)
        return FixedParameters(**values, baryon_fraction=self.baryon_fraction)

    def draw(
        self, count: int, seed: Sequence[int], fiducial: tuple[float, float], comm: Intracomm
    ) -> tuple[list[Draw], Draw]:
        """`count` cosmologies, and one at the fiducial (Ωm, σ8) amid the other ranges. Collective.

        One table serves them all, unless Ωb, h or n_s vary: then each takes a CAMB run.
        """
        centre = self._fixed([0.5] * len(self._ranges))
        ends = self.omega_m.low, self.omega_m.high, fiducial[0]
        shared = SpectrumTable(centre, (min(ends), max(ends)), comm=comm)

        def at(point: np.ndarray) -> Draw:
            omega_m, fixed = self.omega_m.at(point[0]), self._fixed(point[2:].tolist())
            table = SpectrumTable(fixed, (omega_m, omega_m)) if self._ranges else shared
            amplitude = self.ln_1e10_a_s.mean + self.ln_1e10_a_s.std * point[1]
            return Draw(_cosmology(fixed, omega_m, table.sigma_8(omega_m, amplitude)), table)

        points = list(self._points(count, seed))
        draws = map_over_ranks(comm, points, at, "CAMB") if self._ranges else list(map(at, points))
        return draws, Draw(_cosmology(centre, *fiducial), shared)

    def _points(self, count: int, seed: Sequence[int]) -> np.ndarray:
        """Rows of fractions of the ranges, with a standard normal for the amplitude in column 1."""
        if self.design is None:
            streams = (np.random.default_rng([*seed, index]) for index in range(count))
            extra = len(self._ranges)
            return np.array([[r.random(), r.standard_normal(), *r.random(extra)] for r in streams])
        from scipy.special import ndtri
        from scipy.stats import qmc

        design = {"latin": qmc.LatinHypercube, "sobol": qmc.Sobol}[self.design]
        with warnings.catch_warnings(action="ignore"):  # of counts that are no power of 2
            points = design(2 + len(self._ranges), seed=np.random.default_rng(seed)).random(count)
        points[:, 1] = ndtri(points[:, 1].clip(1e-9))
        return points


def _cosmology(fixed: FixedParameters, omega_m: float, sigma_8: float) -> Cosmology:
    return Cosmology(**vars(fixed.at(omega_m, sigma_8)))
