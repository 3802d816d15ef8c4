"""Matter power spectra over a range of Ωm and σ8, from a few CAMB runs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from hpcosmo.cosmology.boltzmann import LOG_K_HORIZON, REFERENCE_LN_A_S, CambRun
from hpcosmo.parallel.sharing import map_over_ranks

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Bounds = tuple[float, float]


@dataclass(frozen=True)
class FixedParameters:
    """What stays the same as Ωm and σ8 vary. Ωb is `omega_b` if given, else a fraction of Ωm."""

    h: float = 0.7
    n_s: float = 0.96
    omega_b: float | None = None
    baryon_fraction: float = 0.157

    def baryons(self, omega_m: float) -> float:
        return self.baryon_fraction * omega_m if self.omega_b is None else self.omega_b


class _LogAxis:
    """Polynomial interpolation in ln x through Chebyshev nodes; one node if the bounds meet."""

    def __init__(self, bounds: Bounds, most_nodes: int = 16) -> None:
        low, high = np.log(bounds)
        self._centre, self._half_width = (high + low) / 2, (high - low) / 2
        count = 1 if low == high else min(most_nodes, 3 + int(np.ceil(2.5 * (high - low))))
        points = chebyshev.chebpts1(count)
        self.nodes = tuple(np.exp(self._centre + self._half_width * points).round(12).tolist())
        self._to_weights = np.linalg.inv(chebyshev.chebvander(points, count - 1))

    def weights(self, x: float) -> np.ndarray:
        point = (np.log(x) - self._centre) / (self._half_width or 1.0)
        return chebyshev.chebvander(point, len(self.nodes) - 1)[0] @ self._to_weights


class SpectrumTable:
    """P(k; Ωm, σ8) inside the given bounds. With `comm`, the ranks share the CAMB runs."""

    def __init__(
        self,
        fixed: FixedParameters,
        omega_m: Bounds,
        sigma_8: Bounds = (1.0, 1.0),
        theory: str = "linear",
        redshift: float = 0.0,
        comm: Intracomm | None = None,
        most_runs: int = 16,
    ) -> None:
        self.bounds = np.array([omega_m, sigma_8])
        self._omega_m, self._sigma_8 = _LogAxis(omega_m, most_runs), _LogAxis(sigma_8)
        amplitudes = self._sigma_8.nodes
        runs = [
            CambRun(node, fixed.baryons(node), fixed.h, fixed.n_s, theory, redshift, amplitudes)
            for node in self._omega_m.nodes
        ]
        if comm is None:
            outputs = [run.output() for run in runs]
        else:
            outputs = map_over_ranks(comm, runs, CambRun.output, f"CAMB {theory}")
        log_power, self._log_horizon, self._log_sigma_8 = map(np.array, zip(*outputs, strict=True))
        # P/σ8² is what is interpolated, so a linear table serves every σ8 from one node.
        self._log_shape = log_power - 2 * np.log(amplitudes)[:, None]

    def power(self, k: ArrayLike, omega_m: float, sigma_8: float) -> np.ndarray:
        """P(k) in (Mpc/h)³ at k in h/Mpc."""
        weights = self._omega_m.weights(omega_m)
        log_shape = weights @ (self._sigma_8.weights(sigma_8) @ self._log_shape)
        log_k_horizon = np.log(k) + weights @ self._log_horizon
        return sigma_8**2 * np.exp(np.interp(log_k_horizon, LOG_K_HORIZON, log_shape))

    def sigma_8(self, omega_m: float, ln_1e10_a_s: float) -> float:
        reference = self._omega_m.weights(omega_m) @ self._log_sigma_8
        return float(np.exp(reference + (ln_1e10_a_s - REFERENCE_LN_A_S) / 2))

    def ln_1e10_a_s(self, omega_m: float, sigma_8: float) -> float:
        return float(2 * np.log(sigma_8 / self.sigma_8(omega_m, 0.0)))
