"""The expansion of a flat universe without radiation, as N-body codes take it.

Massive neutrinos count as matter at all times, and dark energy has w = w0 + wa (1 − a).
"""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.cosmology.parameters import Parameters

_HUBBLE_TIME = 9.777922  # 1/H0 in Gyr/h


def equation_of_state(cosmology: Parameters, a: float) -> float:
    """Dark energy's w."""
    return cosmology.w_0 + cosmology.w_a * (1 - a)


def dark_energy_density(cosmology: Parameters, a: float | np.ndarray) -> np.ndarray:
    """Over today's critical density: (1 − Ωm) a^(−3 (1 + w0 + wa)) exp(−3 wa (1 − a))."""
    w_0, w_a = cosmology.w_0, cosmology.w_a
    return (1 - cosmology.omega_m) * a ** (-3 * (1 + w_0 + w_a)) * np.exp(-3 * w_a * (1 - a))


def expansion_rate(cosmology: Parameters, a: ArrayLike) -> np.ndarray:
    """H(a)/H0."""
    a = np.asarray(a, float)
    return np.sqrt(cosmology.omega_m / a**3 + dark_energy_density(cosmology, a))


def age_at(cosmology: Parameters, a: float) -> float:
    """Gyr since the Big Bang: t = ∫ da / (a H), taken in √a, where the integrand is smooth."""
    nodes, weights = _gauss_legendre()
    integral = 2 * weights @ (1 / (nodes * expansion_rate(cosmology, a * nodes**2)))
    return float(integral * _HUBBLE_TIME / cosmology.h)


def scale_factor_at(cosmology: Parameters, age: float) -> float:
    """At an age in Gyr, which must not lie in the future."""
    from scipy.optimize import brentq

    return float(brentq(lambda a: age_at(cosmology, a) - age, 1e-8, 1.0, xtol=1e-15))


@cache
def _gauss_legendre() -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(48)
    return (nodes + 1) / 2, weights / 2
