"""P³M: the mesh force on long range, and softened pairs on short range.

Kicks and drifts are scaled by the growth factor (as in FastPM, Feng et al. 2016), so linear growth
is exact at any step size, and short steps are the ordinary leapfrog.
"""

import numpy as np

from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.green import long_range_force
from hpcosmo.nbody.p3m.pairs import PairForce
from hpcosmo.nbody.particles import HUBBLE_VELOCITY, Step, take_step


class Gravity:
    """The whole force. `reach` is in mesh cells, `softening` in Mpc/h; masses have a mean of 1."""

    def __init__(
        self, count: int, box_size: float, mesh: int, reach: float, softening: float
    ) -> None:
        self._potential = MeshPotential(box_size, long_range_force(mesh, reach))
        self._pairs = PairForce(count, box_size, reach * box_size / mesh, softening)

    def solve(self, positions: np.ndarray, masses: np.ndarray | None = None) -> None:
        self._potential.solve(positions, masses)
        self._pairs.solve(positions, masses)

    def take(self, step: Step, positions: np.ndarray, momenta: np.ndarray) -> None:
        self._pairs.kick(momenta, step.kick)
        take_step(step, positions, momenta, self._potential)


class P3m:
    def __init__(
        self,
        positions: np.ndarray,
        momenta: np.ndarray,
        growth: Growth,
        gravity: Gravity,
        masses: np.ndarray | None = None,
    ) -> None:
        self.positions, self.momenta = positions, momenta
        self._growth, self._gravity, self._masses = growth, gravity, masses

    def find_forces(self) -> None:
        self._gravity.solve(self.positions, self._masses)

    def advance(self, a: float, kicked_from: float, kicked_to: float, a_next: float) -> None:
        here, there = (self._growth.factors(when)[0] for when in (a, a_next))
        before, after = (self._growth.momenta(when)[0] for when in (kicked_from, kicked_to))
        step = Step((after - before) / here, (there - here) / after)
        self._gravity.take(step, self.positions, self.momenta)

    def to_velocities(self, momenta: np.ndarray, a: float) -> None:
        momenta *= HUBBLE_VELOCITY / a
