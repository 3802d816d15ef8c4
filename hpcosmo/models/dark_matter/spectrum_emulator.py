"""The simulated matter spectrum, for any linear one.

    ln P = ln(S + (P_linear − S) exp(−k² Σ²)) + wide(x) + correction(x, solver)

S is the linear spectrum without its baryon wiggles, which bulk flows of rms Σ damp. x describes
that spectrum around k, so one series serves every k, cosmology and redshift. `wide` comes from
large COLA boxes, and `correction` from P³M runs beside such COLA runs of the same phases.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpcosmo.cosmology.linear_table import LinearSpectra
from hpcosmo.inference.series import Series
from hpcosmo.models.dark_matter.solvers import Solver

_Q = np.geomspace(1e-4, 30, 320)  # h/Mpc
_SMOOTHING = 0.3  # in ln k
_AROUND = 2.0 ** np.arange(-4, 3)  # multiples of k
_BULK_FLOWS = 0.25  # h/Mpc; shorter modes move nothing as a whole
_FINEST_SPACING = 0.7  # Mpc/h; denser particles give the same spectrum
_WIGGLE = 0.1  # a typical size


class LocalShape:
    """The linear spectrum as seen from each of some k, in h/Mpc."""

    def __init__(self, k: np.ndarray) -> None:
        self.k = k
        # What is smoothed is k P, which is nearly flat where the wiggles are.
        weights = np.exp(-((np.log(_Q[:, None] / k) / _SMOOTHING) ** 2) / 2)
        self._smoother = weights / weights.sum(axis=0) * _Q[:, None] / k
        filters = np.exp(-((_Q[:, None] / np.outer(k, _AROUND).ravel()) ** 2))
        self._to_variances = filters * _Q[:, None] ** 3 * np.log(_Q[1] / _Q[0]) / (2 * np.pi**2)

    def smooth(self, spectra: LinearSpectra) -> np.ndarray:
        """S, by (cosmology, k)."""
        return spectra.power(_Q) @ self._smoother

    def describe(self, spectra: LinearSpectra) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By (cosmology, k, …): the first term of ln P; the amplitudes; and the wiggles.

        An amplitude is ln(1 + σ²), for the linear variance below some multiple of k.
        """
        power, k = spectra.power(_Q), self.k
        amplitudes = np.log1p(power @ self._to_variances).reshape(-1, len(k), len(_AROUND))
        smooth, linear = power @ self._smoother, spectra.power(k)
        exponent = np.outer(_flow_variance(spectra), k**2)
        damped, more_damped, less_damped = (
            np.log1p((linear / smooth - 1) * np.exp(-factor * exponent)) for factor in (1, 2, 0.5)
        )
        # Nearby modes change how much the wiggles are damped, and shift them.
        slope = np.log(spectra.power(1.01 * k) / linear) / 0.01
        shift = (slope - np.gradient(np.log(smooth), np.log(k), axis=1)) / (1 + 100 * k)
        wiggles = [
            damped,
            less_damped - damped,
            damped - more_damped,
            np.tanh(shift) * exponent * np.exp(-exponent),
        ]
        return np.log(smooth) + damped, amplitudes, np.stack(wiggles, axis=-1) / _WIGGLE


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
        spacing = np.maximum(spacing, _FINEST_SPACING)
        lattice = (self.k * spacing) ** 2 / 2
        return _stacked(
            *self.shared,
            lattice,
            lattice * solver.lattice_lag(self.growth),
            lattice * (2 * solver.sphere - 1),
            self.k**2 * (solver.softening * spacing / 0.1) ** 2,
            2 * self.k * solver.step_error,
            lattice * solver.mesh_error,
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
