"""The cosmologies of a suite, and their linear spectra at the least cost in CAMB runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from hpcosmo.cosmology import lattice
from hpcosmo.cosmology.boltzmann import FULL_K_MAX, CambOutput, CambRun
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.spectra import (
    Bounds,
    FixedParameters,
    SpectrumTable,
    camb_redshift,
    table_nodes,
)

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

LinearPower = Callable[[np.ndarray], np.ndarray]  # (Mpc/h)³ at k in h/Mpc

AMPLITUDES = ("sigma_8", "ln_1e10_a_s")

_LEAST_K_MAX = 4  # 1/Mpc; enough for σ8 to 10⁻⁴
# Rough costs of a linear CAMB run on one core, in seconds, and what massive neutrinos make of it.
_PER_RUN, _PER_K_MAX, _WITH_NEUTRINOS = 0.3, 0.025, 1.7


@dataclass(frozen=True)
class Draw:
    """A cosmology with one of its two amplitudes given.

    The other, `derived`, takes a transfer function. It is an estimate until `solved`.
    """

    cosmology: Cosmology
    ln_1e10_a_s: float
    derived: str

    @classmethod
    def of(cls, values: Mapping[str, float]) -> Self:
        """From parameters that may have `ln_1e10_a_s` for σ8, and `baryon_fraction` for Ωb."""
        shape = {name: value for name, value in values.items() if name not in AMPLITUDES}
        omega_m = shape.pop("omega_m")
        unit = Cosmology(**vars(FixedParameters(**shape).at(omega_m)))
        if "sigma_8" in values:
            draw = cls(replace(unit, sigma_8=values["sigma_8"]), math.nan, "ln_1e10_a_s")
        else:
            draw = cls(unit, values["ln_1e10_a_s"], "sigma_8")
        return draw._with_ratio(_rough_sigma_8(unit))

    @property
    def parameters(self) -> dict[str, float]:
        return vars(self.cosmology) | {"ln_1e10_a_s": self.ln_1e10_a_s}

    def solved(self, table: SpectrumTable) -> Self:
        """With both amplitudes exact, from a table that covers the cosmology."""
        return self._with_ratio(table.sigma_8(self.cosmology.omega_m, 0.0))

    def _with_ratio(self, unit_sigma_8: float) -> Self:
        """σ8 = unit_sigma_8 × √(10¹⁰ A_s)."""
        if self.derived == "ln_1e10_a_s":
            return replace(self, ln_1e10_a_s=2 * math.log(self.cosmology.sigma_8 / unit_sigma_8))
        sigma_8 = unit_sigma_8 * math.exp(self.ln_1e10_a_s / 2)
        return replace(self, cosmology=replace(self.cosmology, sigma_8=sigma_8))


class SharedSpectra:
    """The cold matter's linear spectra where only Ωm and the amplitude vary: one table for all.

    `redshift` is that of the simulations' last output.
    """

    def __init__(self, fixed: FixedParameters, omega_m: Bounds, redshift: float) -> None:
        self._fixed, self._omega_m = fixed, omega_m
        self._example = fixed.at(omega_m[1])
        self._redshift = camb_redshift(self._example, redshift)

    @property
    def seconds(self) -> float:
        """The rough cost of the CAMB runs."""
        return len(table_nodes(self._omega_m)) * _seconds(self._example.m_nu, FULL_K_MAX)

    def table(self, comm: Intracomm | None = None) -> SpectrumTable:
        """With `comm`, the ranks share the CAMB runs."""
        return SpectrumTable(
            self._fixed, self._omega_m, redshift=self._redshift, comm=comm, matter="cold"
        )


class OwnSpectra:
    """Those spectra where more varies: each is found when its simulation starts.

    With `k_needed` in h/Mpc they are quick: CAMB stops there, and the lattice serves the
    cosmologies that it covers if that saves runs.
    """

    def __init__(self, cosmologies: Sequence[Cosmology], k_needed: float | None = None) -> None:
        self._k_max, self._interpolate = FULL_K_MAX, False
        direct, nodes = list(set(cosmologies)), set()
        if k_needed is not None:
            reach = math.ceil(k_needed * max(one.h for one in direct))
            self._k_max = float(min(max(reach, _LEAST_K_MAX), FULL_K_MAX))
            around = {one: lattice.nodes_around(one) for one in direct}
            uncovered = [one for one in direct if not around[one]]
            needed = set().union(*around.values())
            # Ranks may run the same node at the same time, so a small saving is none.
            if 1.5 * len(needed) < len(direct) - len(uncovered):
                self._interpolate, direct, nodes = True, uncovered, needed
        masses = [one.m_nu for one in direct] + [0.0] * len(nodes)
        self.seconds = sum(_seconds(m_nu, self._k_max) for m_nu in masses)  # their rough cost

    def table(self, cosmology: Cosmology, redshift: float) -> SpectrumTable:
        """For one cosmology, whose simulation's last output is at `redshift`."""
        return SpectrumTable(
            FixedParameters.of(cosmology),
            (cosmology.omega_m, cosmology.omega_m),
            redshift=camb_redshift(cosmology, redshift),
            matter="cold",
            solve=self._solve,
        )

    def _solve(self, run: CambRun) -> CambOutput:
        if self._interpolate and lattice.nodes_around(run.cosmology):
            return lattice.interpolated_output(run.cosmology, self._k_max)
        return replace(run, k_max=self._k_max).output()


def initial_power(table: SpectrumTable, cosmology: Cosmology) -> LinearPower:
    """The table's spectrum, carried from its redshift to 0 by the growth that a solver undoes."""
    growth = cosmology.growth_factor(table.redshift) if table.redshift else 1.0
    return lambda k: table.power(k, cosmology.omega_m, cosmology.sigma_8) / growth**2


def excess_power(
    power: LinearPower, cosmology: Cosmology, redshift: float, last_redshift: float
) -> LinearPower:
    """The spectrum of the field that is too much at `redshift`, in a run made for a later one.

    `power` is that run's. Neutrinos cluster on the largest scales, so that those grow faster than
    the solver has it, and were fainter before. This takes a CAMB run at each of the redshifts.
    """
    spectra = OwnSpectra([cosmology], k_needed=0.0)
    then, last = (
        initial_power(spectra.table(cosmology, z), cosmology) for z in (redshift, last_redshift)
    )
    return lambda k: power(k) * (1 - np.sqrt(then(k) / last(k))).clip(0) ** 2


def excess_seconds(cosmology: Cosmology, outputs: int) -> float:
    """The rough cost of `excess_power` over one simulation."""
    return (
        outputs * _seconds(cosmology.m_nu, _LEAST_K_MAX) if cosmology.m_nu and outputs > 1 else 0.0
    )


def _seconds(m_nu: float, k_max: float) -> float:
    return (_PER_RUN + _PER_K_MAX * k_max) * (_WITH_NEUTRINOS if m_nu else 1.0)


def _rough_sigma_8(cosmology: Cosmology) -> float:
    """At A_s = 10⁻¹⁰, from power laws about the concordance cosmology."""
    return (
        0.178
        * (cosmology.omega_cold / 0.3) ** 0.75
        * (cosmology.omega_b / 0.049) ** -0.25
        * (cosmology.h / 0.7) ** 1.2
        * math.exp(0.37 * (cosmology.n_s - 0.96) - 0.35 * (cosmology.w_0 + 1 + cosmology.w_a / 4))
    )
