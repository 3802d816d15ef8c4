"""One N-body simulation, from a seed to particles."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.parameters import Cosmology
from hpcosmo.nbody import cola
from hpcosmo.nbody.initial import LinearPower, linear_density, lpt_displacements
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.parallel.resources import require_memory

# Steps are equal in this power of a: shorter late on, when orbits in halos limit the accuracy.
_SPACING = 4 / 3


@dataclass(frozen=True)
class Universe:
    positions: np.ndarray  # (n, 3), comoving Mpc/h in [0, box_size)
    velocities: np.ndarray  # (n, 3), peculiar km/s
    cosmology: Cosmology
    box_size: float
    redshift: float

    @property
    def particles(self) -> int:
        return len(self.positions)


def simulate(
    cosmology: Cosmology, box_size: float, particles: int, seed: int = 0, **options: Any
) -> Universe:
    """Evolve particles³ particles in a periodic box of `box_size` Mpc/h.

    The options are steps (20), mesh (2 × particles), solver ("cola"), initial_redshift (19),
    redshift (0), fixed_amplitude and invert_phases (False).
    """
    given = {"box_size": box_size, "particles": particles, **options}
    settings = SimulationSettings.checked(given, "simulate")
    if seed < 0:
        raise UserError(f"the seed must not be negative: {seed}")
    require_memory("the simulation", settings.peak_bytes)
    return run_simulation(settings, cosmology, cosmology.linear_power, [seed])


def run_simulation(
    settings: SimulationSettings, cosmology: Cosmology, power: LinearPower, seed: Sequence[int]
) -> Universe:
    """`power` gives the linear spectrum at redshift 0."""
    box_size = settings.box_size
    options = (settings.fixed_amplitude, settings.invert_phases)
    displacements = lpt_displacements(
        linear_density(power, box_size, settings.particles, seed, *options), box_size
    )
    first, last = 1 / (1 + settings.initial_redshift), 1 / (1 + settings.redshift)
    times = np.linspace(first**_SPACING, last**_SPACING, settings.steps + 1) ** (1 / _SPACING)
    positions, velocities = cola.evolve(
        displacements, cosmology.omega_m, box_size, settings.force_mesh, times
    )
    return Universe(positions, velocities, cosmology, box_size, settings.redshift)
