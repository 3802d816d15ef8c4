"""COLA (Tassev et al. 2013): leapfrog steps in a frame that follows the 2LPT trajectories.

2LPT solves the equations of motion with g = D1 ψ1 + (D2 − D1²) ψ2. Only the rest of g is
integrated, so large scales are exact however few the steps.
"""

from collections.abc import Callable

from hpcosmo.compute.devices import HOST, Array, Device, zeros_like
from hpcosmo.cosmology.background import expansion_rate
from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.particles import HUBBLE_VELOCITY, Step, add_lpt, take_step

# Within a step, the residual momentum is taken to vary as this power of a.
_RESIDUAL_POWER = -2.5


class Cola:
    """`momenta` leaves out the 2LPT part. ψ has shape (order, particle, axis)."""

    def __init__(
        self,
        positions: Array,
        psi: Array,
        growth: Growth,
        box_size: float,
        green_at: Callable[[float], Array],
        device: Device = HOST,
    ) -> None:
        """`green_at` gives the Green's function at a scale factor."""
        self.positions, self.momenta = positions, zeros_like(positions)
        self._psi, self._growth, self._green_at = psi, growth, green_at
        self._potential = MeshPotential(box_size, green_at(1.0), device)

    def find_forces(self, a: float) -> None:
        self._potential.green = self._green_at(a)
        self._potential.solve(self.positions)

    def advance(self, a: float, kicked_from: float, kicked_to: float, a_next: float) -> None:
        from scipy.integrate import fixed_quad

        n, growth, cosmology = _RESIDUAL_POWER, self._growth, self._growth.cosmology
        # dp/da = 3/2 Ωcold g / (a² H/H0) and dx/da = p / (a³ H/H0), with p ∝ aⁿ within the step.
        force = 1.5 * cosmology.omega_cold / (a**2 * expansion_rate(cosmology, a))
        kick = force * (kicked_to**n - kicked_from**n) / (n * a ** (n - 1))
        path = fixed_quad(lambda b: b ** (n - 3) / expansion_rate(cosmology, b), a, a_next, n=16)[0]
        first, second = growth.factors(a)
        moved = growth.factors(a_next) - growth.factors(a)
        step = Step(kick, path / kicked_to**n, (first, second - first**2), (moved[0], moved[1]))
        take_step(step, self.positions, self.momenta, self._potential, self._psi)

    def to_velocities(self, momenta: Array, a: float) -> None:
        add_lpt(
            momenta, HUBBLE_VELOCITY / a, self._psi, HUBBLE_VELOCITY / a * self._growth.momenta(a)
        )
