"""The simulated matter spectrum, for any linear one.

    ln P = ln P_smooth + w exp(−k² Σ²) + wide(x) + correction(x, solver)

w is the baryon wiggles in the linear ln P, which bulk flows of rms Σ damp. x describes the linear
spectrum around k, so one series serves every k, cosmology and redshift. `wide` comes from large
COLA boxes, and `correction` from P³M runs beside such COLA runs of the same phases.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcosmo.cosmology.linear_table import LinearSpectra
from hpcosmo.inference.series import Series
from hpcosmo.models.dark_matter.solvers import Solver

_Q = np.geomspace(1e-4, 30, 320)  # h/Mpc
_SMOOTHING = 0.25  # in ln k
_AROUND = 2.0 ** np.arange(-4, 4)  # multiples of k
_AT_K = list(_AROUND).index(1)
_BULK_FLOWS = 0.25  # h/Mpc; shorter modes move nothing as a whole
_WIGGLE = 0.1  # a typical size


class LocalShape:
    """The linear spectrum as seen from each of some k, in h/Mpc."""

    def __init__(self, k: np.ndarray) -> None:
        self.k = k
        # Local straight lines smooth ln P, and keep its slope at the ends.
        log_q = np.log(_Q)
        apart = log_q - np.log(np.outer(k, _AROUND)).reshape(-1, 1)
        weights = np.exp(-((apart / _SMOOTHING) ** 2) / 2)
        first, second = ((weights * apart**n).sum(axis=1, keepdims=True) for n in (1, 2))
        weights *= second - first * apart
        self._smoother = (weights / weights.sum(axis=1, keepdims=True)).T

    def smooth(self, spectra: LinearSpectra) -> np.ndarray:
        """ln P without its wiggles, by (cosmology, k)."""
        return self._around(spectra)[..., _AT_K]

    def _around(self, spectra: LinearSpectra) -> np.ndarray:
        return (np.log(spectra.power(_Q)) @ self._smoother).reshape(-1, len(self.k), len(_AROUND))

    def describe(self, spectra: LinearSpectra) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By (cosmology, k, …): the first two terms of ln P; ln(1 + Δ²) around k; the wiggles."""
        around, k = self._around(spectra), self.k
        amplitudes = np.log1p(np.outer(k, _AROUND) ** 3 * np.exp(around) / (2 * np.pi**2))
        smooth = around[..., _AT_K]
        here, above = (np.log(spectra.power(k * step)) for step in (1, 1.01))
        wiggle, damping = here - smooth, np.outer(_flow_variance(spectra), k**2)
        slope = (above - here) / 0.01 - np.gradient(smooth, np.log(k), axis=1)
        # What nearby modes add to the wiggles, and how they shift them.
        parts = wiggle * np.exp(-damping), wiggle * damping * np.exp(-damping / 2)
        shift = slope / (1 + 100 * k) * np.exp(-damping)
        return smooth + parts[0], amplitudes, np.stack([*parts, shift], axis=-1) / _WIGGLE


def _flow_variance(spectra: LinearSpectra) -> np.ndarray:
    """Σ² = (1/6π²) ∫ P(q) (1 − j₀(qr) + 2 j₂(qr)) dq, for pairs at the sound horizon r."""
    q = _Q[::2]
    x = np.outer(np.exp(spectra.log_horizon), q)
    apart = 1 + (6 / x**3 - 3 / x) * np.sin(x) - 6 * np.cos(x) / x**2
    weights = q * np.log(q[1] / q[0]) * np.exp(-((q / _BULK_FLOWS) ** 2)) / (6 * np.pi**2)
    return (spectra.power(q) * apart) @ weights


@dataclass(frozen=True)
class SpectrumCoordinates:
    centre: np.ndarray  # of the amplitudes around k
    axes: np.ndarray  # their principal axes

    def of(self, local: LocalShape, spectra: LinearSpectra) -> "SpectrumPoints":
        base, amplitudes, wiggles = local.describe(spectra)
        shape = np.moveaxis((amplitudes - self.centre) @ self.axes, -1, 0)
        expansion = 2 * np.log(spectra.matter_share / 0.5)[:, None]
        shared = [*shape, expansion, 4 * local.k - 1.5]
        return SpectrumPoints(base, shared, wiggles, local.k, spectra.growth[:, None])


@dataclass(frozen=True)
class SpectrumPoints:
    """The variables of both series, by (cosmology, k, variable)."""

    base: np.ndarray
    shared: list[np.ndarray]
    wiggles: np.ndarray
    k: np.ndarray
    growth: np.ndarray

    @cached_property
    def wide(self) -> np.ndarray:
        return _stacked(*self.shared, *np.moveaxis(self.wiggles, -1, 0))

    def correction(self, solver: Solver, spacing: np.ndarray | float) -> np.ndarray:
        """For particles `spacing` Mpc/h apart. The lattice's effects go as (k × spacing)²."""
        lattice = (self.k * spacing) ** 2 / 2
        return _stacked(
            *self.shared,
            lattice,
            lattice * solver.lattice_lag(self.growth),
            lattice * (2 * solver.sphere - 1),
            self.k**2 * (solver.softening * spacing / 0.1) ** 2,
            self.k**2 * 160 / solver.steps,
        )


def _stacked(*variables: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*variables), axis=-1)


@dataclass(frozen=True)
class SpectrumEmulator:
    coordinates: SpectrumCoordinates
    wide: Series
    correction: Series

    def log_power(
        self, points: SpectrumPoints, solver: Solver, spacing: np.ndarray | float
    ) -> np.ndarray:
        """By (cosmology or solver, k), with the particles' own noise in it."""
        correction = self.correction(points.correction(solver, spacing))
        return points.base + self.wide(points.wide)[..., 0] + correction[..., 0]
