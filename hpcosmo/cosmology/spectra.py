"""Matter power spectra over a range of Ωm and σ8, from a few CAMB runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from hpcosmo.core.errors import naming, require_choice
from hpcosmo.cosmology.boltzmann import (
    LOG_K_HORIZON,
    MATTERS,
    REFERENCE_LN_A_S,
    CambOutput,
    CambRun,
    Matter,
)
from hpcosmo.cosmology.parameters import (
    DEFAULTS,
    Parameters,
    flat_parameters,
    neutrino_density,
    require_physical,
)
from hpcosmo.parallel.sharing import map_over_ranks

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Bounds = tuple[float, float]


BARYON_FRACTION = 0.157  # Ωb/Ωm, where nothing states Ωb


class FixedParameters:
    """What stays the same as Ωm and σ8 vary: any other parameters of `Cosmology`, by name.

    `values` holds them with the defaults. Without `omega_b`, Ωb is `baryon_fraction` of Ωm.
    """

    def __init__(self, *, baryon_fraction: float = BARYON_FRACTION, **given: float | None) -> None:
        for name in given:
            require_choice("fixed parameter", name, DEFAULTS)
        require_physical(**given)
        self.baryon_fraction = baryon_fraction
        self.values = {name: value for name, value in DEFAULTS.items() if name != "omega_b"}
        self.values |= {name: value for name, value in given.items() if value is not None}

    @classmethod
    def from_stated(cls, source: object, stated: Mapping[str, float]) -> Self:
        """From a file's facts, apart from its Ωm, σ8 and redshift. Curvature is refused."""
        flat = flat_parameters(source, stated)
        with naming(source):
            return cls(**{name: value for name, value in flat.items() if name in DEFAULTS})

    @classmethod
    def of(cls, cosmology: Parameters) -> Self:
        return cls(**{name: getattr(cosmology, name) for name in DEFAULTS})

    def baryons(self, omega_m: float) -> float:
        return self.values.get("omega_b", self.baryon_fraction * omega_m)

    @property
    def least_omega_m(self) -> float:
        """The Ωm at which baryons and neutrinos leave no cold dark matter."""
        neutrinos = neutrino_density(self.values["m_nu"], self.values["h"])
        if "omega_b" in self.values:
            return self.values["omega_b"] + neutrinos
        return neutrinos / (1 - self.baryon_fraction)

    def at(self, omega_m: float, sigma_8: float = 1.0) -> Parameters:
        """All the parameters."""
        values = self.values | {"omega_b": self.baryons(omega_m)}
        return Parameters(omega_m=omega_m, sigma_8=sigma_8, **values)


def camb_redshift(cosmology: Parameters, redshift: float) -> float:
    """Where CAMB's linear spectrum is taken, to be scaled to `redshift` by the growth factor.

    That is today, unless massive neutrinos make growth depend on scale.
    """
    return redshift if cosmology.m_nu else 0.0


def table_nodes(omega_m: Bounds) -> tuple[float, ...]:
    """The values of Ωm at which a table runs CAMB."""
    return _LogAxis(omega_m).nodes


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
    """P(k; Ωm, σ8) inside the given bounds. With `comm`, the ranks share the CAMB runs.

    The spectrum is that of the "total" or the "cold" `matter`; σ8 is always the total matter's.
    `solve` gives a run's output, if something other than CAMB's cache should.
    """

    def __init__(
        self,
        fixed: FixedParameters,
        omega_m: Bounds,
        sigma_8: Bounds = (1.0, 1.0),
        theory: str = "linear",
        redshift: float = 0.0,
        comm: Intracomm | None = None,
        most_runs: int = 16,
        matter: Matter = "total",
        solve: Callable[[CambRun], CambOutput] = CambRun.output,
    ) -> None:
        require_choice("matter", matter, MATTERS)
        self.bounds, self.redshift = np.array([omega_m, sigma_8]), redshift
        self._omega_m, self._sigma_8 = _LogAxis(omega_m, most_runs), _LogAxis(sigma_8)
        amplitudes = self._sigma_8.nodes
        runs = [
            CambRun(fixed.at(node), theory, float(redshift), amplitudes)
            for node in self._omega_m.nodes
        ]
        if comm is None:
            outputs = [solve(run) for run in runs]
        else:
            outputs = map_over_ranks(comm, runs, solve, f"CAMB {theory}")
        log_power, self._log_horizon, self._log_sigma_8 = map(np.array, zip(*outputs, strict=True))
        # P/σ8² is what is interpolated, so a linear table serves every σ8 from one node.
        self._log_shape = log_power[:, MATTERS.index(matter)] - 2 * np.log(amplitudes)[:, None]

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
