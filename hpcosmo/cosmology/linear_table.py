"""Linear ΛCDM spectra for thousands of cosmologies at once, from stored transfer functions.

`lattice` explains why ωc and ωb are enough. This table is finer, and needs no CAMB once it is made.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np
import scipy

from hpcosmo.cosmology.boltzmann import FULL_K_MAX, LOG_K_HORIZON
from hpcosmo.cosmology.lattice import SPACING, sigma_8_of, transfer_at
from hpcosmo.parallel.sharing import map_over_ranks

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Columns = Mapping[str, np.ndarray]  # parameters by name, with one entry for each cosmology

_NODE_SPACING = (0.3, 0.25)  # in ln ωc and ln ωb
_LOG_K_HORIZON = LOG_K_HORIZON[np.log(5000) > LOG_K_HORIZON]


@dataclass(frozen=True)
class LinearSpectra:
    """Of several cosmologies, each at its own redshift, on evenly spaced ln k."""

    log_horizon: np.ndarray  # ln of the sound horizon in Mpc/h
    log_power: np.ndarray  # by (cosmology, k × horizon), ln of (Mpc/h)³
    matter_share: np.ndarray  # Ωm(z)
    growth: np.ndarray  # the growth factor, scaled to equal a at early times

    @property
    def k(self) -> np.ndarray:
        """By (cosmology, point), in h/Mpc."""
        return np.exp(_LOG_K_HORIZON[: self.log_power.shape[1]] - self.log_horizon[:, None])

    def power(self, k: np.ndarray) -> np.ndarray:
        """By (cosmology, k), for k in h/Mpc: one row for all, or one for each."""
        step = _LOG_K_HORIZON[1] - _LOG_K_HORIZON[0]
        place = (np.log(k) + self.log_horizon[:, None] - _LOG_K_HORIZON[0]) / step
        below = place.astype(int).clip(0, self.log_power.shape[1] - 2)
        low, high = (np.take_along_axis(self.log_power, below + n, axis=1) for n in (0, 1))
        return np.exp(low + (place - below) * (high - low))


@dataclass(frozen=True)
class LinearTable:
    log_cold: np.ndarray  # the nodes in ln ωc
    log_baryons: np.ndarray  # and in ln ωb
    log_transfer: np.ndarray  # ln T², by (ωc, ωb, k × horizon)
    log_horizon: np.ndarray  # ln of Mpc, by (ωc, ωb)

    @classmethod
    def computed(cls, ranges: Mapping[str, tuple[float, float]], comm: Intracomm) -> Self:
        """For the given ranges of `omega_m`, `omega_b` and `h`. Collective."""
        matter, baryons, h = (np.array(ranges[name]) for name in ("omega_m", "omega_b", "h"))
        bounds = np.log([(matter - baryons[::-1]) * h**2, baryons * h**2])
        cold_nodes, baryon_nodes = (
            np.linspace(low, high, max(4, 1 + int(np.ceil((high - low) / step))))
            for (low, high), step in zip(bounds, _NODE_SPACING, strict=True)
        )
        nodes = list(product(cold_nodes / SPACING[0], baryon_nodes / SPACING[1]))
        found = map_over_ranks(comm, nodes, lambda node: transfer_at(node, FULL_K_MAX), "CAMB")
        transfers, horizons = map(np.array, zip(*found, strict=True))
        shape = len(cold_nodes), len(baryon_nodes)
        transfers = transfers[:, : len(_LOG_K_HORIZON)].reshape(*shape, -1).astype(np.float32)
        return cls(cold_nodes, baryon_nodes, transfers, horizons.reshape(shape))

    def spectra(self, parameters: Columns) -> LinearSpectra:
        """From `omega_m`, `sigma_8`, `omega_b`, `h`, `n_s` and `redshift`."""
        omega_m, omega_b, h = (parameters[name] for name in ("omega_m", "omega_b", "h"))
        along_cold = _spline_weights(self.log_cold, np.log((omega_m - omega_b) * h**2))
        along_baryons = _spline_weights(self.log_baryons, np.log(omega_b * h**2))
        weights = (along_cold[:, :, None] * along_baryons[:, None]).reshape(len(h), -1)
        log_horizon = weights @ self.log_horizon.ravel() + np.log(h)
        log_power = weights @ self.log_transfer.reshape(weights.shape[1], -1)
        log_power += (parameters["n_s"][:, None] - 1) * _LOG_K_HORIZON

        coarse = slice(None, None, 4)  # enough for the integral
        k = np.exp(_LOG_K_HORIZON[coarse] - log_horizon[:, None])
        a = 1 / (1 + parameters["redshift"])
        growth = _growth(omega_m, a)
        amplitude = parameters["sigma_8"] * growth / _growth(omega_m, 1.0)
        log_power += 2 * np.log(amplitude / sigma_8_of(k, np.exp(log_power[:, coarse])))[:, None]
        matter_share = omega_m / (omega_m + (1 - omega_m) * a**3)
        return LinearSpectra(log_horizon, log_power, matter_share, growth)

    def initial_power(self, cosmology: Mapping[str, float]) -> Callable[[np.ndarray], np.ndarray]:
        """One cosmology's spectrum at redshift 0, as a simulation takes it."""
        spectra = self.spectra(as_columns({**cosmology, "redshift": 0.0}))
        return lambda k: spectra.power(np.ravel(k))[0].reshape(np.shape(k))


def as_columns(parameters: Mapping[str, float | np.ndarray]) -> dict[str, np.ndarray]:
    """Single values are repeated."""
    arrays = np.broadcast_arrays(*(np.atleast_1d(one).astype(float) for one in parameters.values()))
    return dict(zip(parameters, arrays, strict=True))


def _spline_weights(nodes: np.ndarray, x: np.ndarray) -> np.ndarray:
    """By (x, node)."""
    return scipy.interpolate.make_interp_spline(nodes, np.eye(len(nodes)))(x)


def _growth(omega_m: np.ndarray, a: np.ndarray | float) -> np.ndarray:
    """The closed form for flat ΛCDM: D ∝ a ₂F₁(1/3, 1; 11/6; −a³ ΩΛ/Ωm)."""
    return a * scipy.special.hyp2f1(1 / 3, 1, 11 / 6, -(a**3) * (1 - omega_m) / omega_m)
