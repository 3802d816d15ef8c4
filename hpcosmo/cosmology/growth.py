"""Expansion and growth in flat ΛCDM without radiation, as N-body codes take it."""

import numpy as np
from numpy.typing import ArrayLike

# In 10¹⁰ M☉/h per (Mpc/h)³.
CRITICAL_DENSITY = 27.7536627

_EARLIEST = 1e-4


def expansion_rate(omega_m: float, a: ArrayLike) -> np.ndarray:
    """H(a)/H0."""
    return np.sqrt(omega_m / np.asarray(a) ** 3 + 1 - omega_m)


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
        self._state = solution.sol

    def factors(self, a: float) -> np.ndarray:
        """(D1, D2) at scale factor a."""
        return self._state(np.log(a))[:2] / self._scale

    def rates(self, a: float) -> np.ndarray:
        """(dD1/dln a, dD2/dln a) at scale factor a."""
        return self._state(np.log(a))[2:] / self._scale
