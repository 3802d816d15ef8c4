"""Expansion and growth in flat ΛCDM without radiation, as N-body codes take it."""

import numpy as np
from numpy.typing import ArrayLike

# In 10¹⁰ M☉/h per (Mpc/h)³.
CRITICAL_DENSITY = 27.7536627

_HUBBLE_TIME = 9.777922  # Gyr/h
_EARLIEST = 1e-4


def expansion_rate(omega_m: float, a: ArrayLike) -> np.ndarray:
    """H(a)/H0."""
    return np.sqrt(omega_m / np.asarray(a) ** 3 + 1 - omega_m)


def scale_factor_at(age: float, omega_m: float, h: float) -> float:
    """At an age in Gyr since the Big Bang."""
    time, vacuum = 1.5 * age * h / _HUBBLE_TIME, max(1 - omega_m, 1e-12)
    return float((omega_m / vacuum * np.sinh(time * vacuum**0.5) ** 2) ** (1 / 3))


class Growth:
    """First- and second-order growth factors, with D1(1) = 1 and D2 → −(3/7) D1² early on."""

    def __init__(self, omega_m: float) -> None:
        from scipy.integrate import solve_ivp

        def slopes(log_a: float, state: np.ndarray) -> list[float]:
            first, second, first_rate, second_rate = state
            a = np.exp(log_a)
            matter = omega_m / (omega_m + (1 - omega_m) * a**3)
            drag = 2 - 1.5 * matter
            return [
                first_rate,
                second_rate,
                1.5 * matter * first - drag * first_rate,
                1.5 * matter * (second - first**2) - drag * second_rate,
            ]

        a = _EARLIEST
        start = [a, -3 / 7 * a**2, a, -6 / 7 * a**2]
        solution = solve_ivp(
            slopes, (np.log(a), 0), start, "DOP853", dense_output=True, rtol=1e-7, atol=1e-20
        )
        today = solution.y[0, -1]
        self._scale = np.array([today, today**2])
        self._state, self.omega_m = solution.sol, omega_m

    def factors(self, a: float) -> np.ndarray:
        """(D1, D2) at scale factor a."""
        return self._state(np.log(a))[:2] / self._scale

    def rates(self, a: float) -> np.ndarray:
        """(dD1/dln a, dD2/dln a) at scale factor a."""
        return self._state(np.log(a))[2:] / self._scale

    def momenta(self, a: float) -> np.ndarray:
        """a² (dD1/dt, dD2/dt) / H0 at scale factor a."""
        return a**2 * expansion_rate(self.omega_m, a) * self.rates(a)
