"""The P³M of `solver_version = 1`, in which every particle takes every step with every pair."""

import numpy as np

from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.green import long_range_force
from hpcosmo.nbody.p3m.factors import drift_factor, kick_factor
from hpcosmo.nbody.p3m.pairs import PairForce
from hpcosmo.nbody.particles import HUBBLE_VELOCITY, Step, take_step
from hpcosmo.nbody.settings import SimulationSettings


class UniformP3m:
    def __init__(
        self,
        positions: np.ndarray,
        momenta: np.ndarray,
        growth: Growth,
        settings: SimulationSettings,
    ) -> None:
        self.positions, self.momenta, self._growth = positions, momenta, growth
        box_size, reach = settings.box_size, settings.reach
        self._mesh = MeshPotential(box_size, long_range_force(settings.force_mesh, reach))
        self._pairs = PairForce(
            len(positions),
            box_size,
            reach * box_size / settings.force_mesh,
            settings.softening_length,
        )

    def find_forces(self, a: float) -> None:
        self._mesh.solve(self.positions)
        self._pairs.solve(self.positions, None)

    def advance(self, a: float, kicked_from: float, kicked_to: float, a_next: float) -> None:
        kick = kick_factor(self._growth, a, kicked_from, kicked_to)
        self._pairs.kick(self.momenta, kick)
        step = Step(kick, drift_factor(self._growth, a, a_next))
        take_step(step, self.positions, self.momenta, self._mesh)

    def to_velocities(self, momenta: np.ndarray, a: float) -> None:
        momenta *= HUBBLE_VELOCITY / a
