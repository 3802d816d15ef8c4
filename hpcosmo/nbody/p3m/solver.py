"""P³M: Newton's force in three parts, each with the steps that it needs.

    mesh      the pull of a cloud as wide as the pairs' reach        every step
    pairs     from that reach down to a ball of the close radius     every step
    close     from the close radius down to the softening            substeps, in dense regions

The first two are smooth over the path of a step, so chance encounters cannot heat the particles.
"""

import math
from itertools import pairwise

import numpy as np

from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.green import long_range_force
from hpcosmo.nbody.p3m.factors import drift_factor, kick_factor
from hpcosmo.nbody.p3m.hilbert import hilbert_order
from hpcosmo.nbody.p3m.rows import put_rows, take_rows
from hpcosmo.nbody.p3m.tree import BALL, CLOUD, TreeForce
from hpcosmo.nbody.particles import HUBBLE_VELOCITY, Step, move, take_step
from hpcosmo.nbody.settings import BALL_PER_PLUMMER, SimulationSettings

# A particle takes substeps if its tide is that of this many neighbours within the close radius.
_CROWD = 3.0
# Early steps are long beside the orbits in the first halos, and get more substeps: this share of
# `steps` for each e-fold of a, up to this many times the usual number.
_SUBSTEPS_PER_E_FOLD, _MOST_SUBSTEPS = 0.4, 4


class P3m:
    """Positions are in Mpc/h, momenta are a² (dx/dt) / H0, and masses have a mean of 1."""

    def __init__(
        self,
        positions: np.ndarray,
        momenta: np.ndarray,
        growth: Growth,
        settings: SimulationSettings,
        masses: np.ndarray | None = None,
    ) -> None:
        self.positions, self.momenta = positions, momenta
        self._growth, self._settings, self._masses = growth, settings, masses
        box_size, volume = settings.box_size, settings.box_size**3 / len(positions)
        core, close = BALL_PER_PLUMMER * settings.softening_length, settings.close_radius
        green = long_range_force(settings.force_mesh, settings.reach)
        self._mesh = MeshPotential(box_size, green)
        self._pairs = TreeForce(box_size, volume, close, settings.reach * settings.cell_size, CLOUD)
        self._close = TreeForce(box_size, volume, core, close, BALL) if core < close else None
        self._tides = np.empty(len(positions), np.float32)
        self._crowded = _CROWD * volume / (4 * np.pi * close**3)
        self._kick_due = 0.0

    def find_forces(self, a: float) -> None:
        self._mesh.solve(self.positions, self._masses)

    def advance(self, a: float, kicked_from: float, kicked_to: float, a_next: float) -> None:
        growth, positions, momenta = self._growth, self.positions, self.momenta
        step = Step(kick_factor(growth, a, kicked_from, kicked_to), drift_factor(growth, a, a_next))
        order = hilbert_order(positions, self._settings.box_size)
        self._pairs.kick(momenta, step.kick, positions, order, self._masses, self._tides)
        dense = order[self._tides > self._crowded]
        start = take_rows(positions, dense)
        take_step(step, positions, momenta, self._mesh)
        if self._close:
            # The drift of those particles is done again, in substeps.
            masses = None if self._masses is None else self._masses[dense]
            moving = take_rows(momenta, dense)
            self._follow_close_pairs(self._close, start, moving, masses, a, a_next)
            put_rows(positions, dense, start)
            put_rows(momenta, dense, moving)

    def _follow_close_pairs(
        self,
        force: TreeForce,
        positions: np.ndarray,
        momenta: np.ndarray,
        masses: np.ndarray | None,
        a: float,
        a_next: float,
    ) -> None:
        """A leapfrog whose last half kick is left to the next step, which has the same forces."""
        box_size, order = self._settings.box_size, np.arange(len(positions))
        kicks, drifts = self._substeps(a, a_next) if a_next > a else ([0.0, 0.0], [0.0])
        kicks[0] += self._kick_due
        self._kick_due = kicks.pop()
        if not len(positions):
            return
        for number, (kick, drift) in enumerate(zip(kicks, drifts, strict=True)):
            if number:  # they begin in order
                order = hilbert_order(positions, box_size)
            force.kick(momenta, kick, positions, order, masses)
            move(positions, drift, momenta, box_size)

    def _substeps(self, a: float, a_next: float) -> tuple[list[float], list[float]]:
        """The factors of a leapfrog's kicks, and of the drifts between them.

        The drifts add up to the whole step's, so that a halo moves as the particles around it do.
        """
        growth, usual = self._growth, self._settings.substeps
        early = _SUBSTEPS_PER_E_FOLD * self._settings.steps * math.log(a_next / a)
        times = np.linspace(a, a_next, int(np.clip(early, usual, _MOST_SUBSTEPS * usual)) + 1)
        edges = [a, *(times[1:] + times[:-1]) / 2, a_next]
        kicks = [kick_factor(growth, *one) for one in zip(times, edges, edges[1:], strict=False)]
        drifts = np.array([drift_factor(growth, *pair) for pair in pairwise(times)])
        return kicks, list(drifts * drift_factor(growth, a, a_next) / drifts.sum())

    def to_velocities(self, momenta: np.ndarray, a: float) -> None:
        momenta *= HUBBLE_VELOCITY / a
