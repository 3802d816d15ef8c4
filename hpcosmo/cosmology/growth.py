"""The growth of the cold matter's perturbations, on scales where nothing else clusters."""

import numpy as np

from hpcosmo.cosmology.background import dark_energy_density, equation_of_state, expansion_rate
from hpcosmo.cosmology.parameters import Parameters

# In 10¹⁰ M☉/h per (Mpc/h)³.
CRITICAL_DENSITY = 27.7536627

_EARLIEST = 1e-4  # the scale factor at which the integration starts


class Growth:
    """First- and second-order growth factors, with D1(1) = 1. With ′ for d/dln a,

        D1″ + drag D1′ = source D1
        D2″ + drag D2′ = source (D2 − D1²)

    where drag = 2 + dln H/dln a, and source = 3/2 Ωcold(a): neutrinos and dark energy are smooth.
    """

    def __init__(self, cosmology: Parameters) -> None:
        from scipy.integrate import solve_ivp

        def slopes(log_a: float, state: np.ndarray) -> list[float]:
            first, second, first_rate, second_rate = state
            drag, source = _drag_and_source(cosmology, np.exp(log_a))
            return [
                first_rate,
                second_rate,
                source * first - drag * first_rate,
                source * (second - first**2) - drag * second_rate,
            ]

        span, start = (np.log(_EARLIEST), 0), _growing_mode(cosmology, _EARLIEST)
        solution = solve_ivp(
            slopes, span, start, "DOP853", dense_output=True, rtol=1e-7, atol=1e-20
        )
        today = solution.y[0, -1]
        self._scale = np.array([today, today**2])
        self._state, self.cosmology = solution.sol, cosmology

    def factors(self, a: float) -> np.ndarray:
        """(D1, D2) at scale factor a."""
        return self._state(np.log(a))[:2] / self._scale

    def rates(self, a: float) -> np.ndarray:
        """(dD1/dln a, dD2/dln a) at scale factor a."""
        return self._state(np.log(a))[2:] / self._scale

    def momenta(self, a: float) -> np.ndarray:
        """a² (dD1/dt, dD2/dt) / H0 at scale factor a."""
        return a**2 * expansion_rate(self.cosmology, a) * self.rates(a)


def _drag_and_source(cosmology: Parameters, a: float) -> tuple[float, float]:
    dark_energy = float(dark_energy_density(cosmology, a))
    total = cosmology.omega_m / a**3 + dark_energy
    drag = 0.5 - 1.5 * equation_of_state(cosmology, a) * dark_energy / total
    return drag, 1.5 * cosmology.omega_cold / a**3 / total


def _growing_mode(cosmology: Parameters, a: float) -> list[float]:
    """(D1, D2, D1′, D2′) while drag and source are constant: D1 ∝ aⁿ and D2 = ratio × D1².

    With cold matter alone, n = 1 and the ratio is −3/7.
    """
    drag, source = _drag_and_source(cosmology, a)
    n = (np.sqrt(drag**2 + 4 * source) - drag) / 2
    ratio = -source / (4 * n**2 + 2 * n * drag - source)
    return [a, ratio * a**2, n * a, 2 * n * ratio * a**2]
