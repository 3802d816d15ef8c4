"""COLA (Tassev et al. 2013): leapfrog steps in a frame that follows the 2LPT trajectories.

With p = a² (dx/dt) / H0 and g = −∇∇⁻²δ, the equations of motion are

    dx/da = p / (a³ E)        dp/da = (3/2) Ωm g / (a² E)

2LPT solves them with g = D1 ψ1 + (D2 − D1²) ψ2. Only the rest of g is integrated, so large
scales are exact however few the steps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from hpcosmo.cosmology.growth import Growth, expansion_rate
from hpcosmo.mesh.stencils import BLOCK, LOOK_AHEAD
from hpcosmo.nbody.gravity import MeshPotential, field_at, prefetch_stencil, tabulate_stencils
from hpcosmo.parallel.kernels import inline, kernel
from hpcosmo.parallel.threads import for_each, in_ranges
from hpcosmo.parallel.vectors import prefetch

HUBBLE_VELOCITY = 100.0  # km/s per Mpc/h

# Within a step, the residual momentum is taken to vary as this power of a.
_RESIDUAL_POWER = -2.5


class Step(NamedTuple):
    """p += kick (g − lpt_force · ψ), then x += drift p + lpt_drift · ψ."""

    kick: float
    lpt_force: tuple[float, float]
    drift: float
    lpt_drift: tuple[float, float]


class Particles:
    """Particles that start on a lattice, displaced by ψ of shape (order, particle, axis)."""

    def __init__(self, displacements: np.ndarray, box_size: float, mesh: int) -> None:
        self.positions = _lattice(round(displacements.shape[1] ** (1 / 3)), box_size, mesh)
        self.momenta = np.zeros_like(self.positions)  # less their 2LPT part
        self._psi = displacements.reshape(2, -1)
        self._potential = MeshPotential(box_size, mesh)

    def add_lpt(self, vectors: np.ndarray, own: float, factors: np.ndarray, period: float) -> None:
        """vectors = own × vectors + factors · ψ, wrapped if there is a period."""
        flat = vectors.reshape(-1)
        in_ranges(lambda *part: _add_lpt(*part, flat, own, self._psi, factors, period), len(flat))

    def take(self, step: Step) -> None:
        potential = self._potential
        potential.solve(self.positions)
        state = self.positions.reshape(-1), self.momenta.reshape(-1), self._psi
        forces = potential.grid.padded, potential.box_size
        in_ranges(lambda *rows: _kick_and_drift(*rows, *state, *forces, step), len(self.positions))


def evolve(
    displacements: np.ndarray, omega_m: float, box_size: float, mesh: int, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in Mpc/h and peculiar velocities in km/s at the last scale factor of `times`."""
    growth, particles = Growth(omega_m), Particles(displacements, box_size, mesh)
    particles.add_lpt(particles.positions, 1.0, growth.factors(times[0]), box_size)
    for step in steps(omega_m, growth, times):
        particles.take(step)
    a = times[-1]
    lpt_velocity = HUBBLE_VELOCITY * a * expansion_rate(omega_m, a) * growth.rates(a)
    particles.add_lpt(particles.momenta, HUBBLE_VELOCITY / a, lpt_velocity, 0.0)
    return particles.positions, particles.momenta


def steps(omega_m: float, growth: Growth, times: np.ndarray) -> Iterator[Step]:
    """Kicks between the midpoints of `times`, and drifts between `times`; the last only kicks."""
    from scipy.integrate import fixed_quad

    n = _RESIDUAL_POWER
    kick_times = np.concatenate([times[:1], (times[1:] + times[:-1]) / 2, times[-1:]])
    for a, a_next, before, after in zip(
        times, [*times[1:], times[-1]], kick_times[:-1], kick_times[1:], strict=True
    ):
        force = 1.5 * omega_m / (a**2 * expansion_rate(omega_m, a))
        kick = force * (after**n - before**n) / (n * a ** (n - 1))
        path = fixed_quad(lambda b: b ** (n - 3) / expansion_rate(omega_m, b), a, a_next, n=16)[0]
        first, second = growth.factors(a)
        moved = growth.factors(a_next) - growth.factors(a)
        yield Step(kick, (first, second - first**2), path / after**n, (moved[0], moved[1]))


def _lattice(size: int, box_size: float, mesh: int) -> np.ndarray:
    """Unperturbed positions, half a mesh cell off the nodes, where CIC responds smoothly."""
    line = (np.arange(size) / size + 0.5 / mesh) * box_size
    lattice = np.empty((size, size, size, 3), np.float32)

    def fill(x: int) -> None:
        lattice[x, ..., 0], lattice[x, ..., 1], lattice[x, ..., 2] = line[x], line[:, None], line

    for_each(fill, size)
    return lattice.reshape(-1, 3)


@inline
def _into_box(x: float, box_size: float) -> float:
    x -= box_size * np.floor(x / box_size)
    return x if 0 <= x < box_size else float32(0)  # rounding can land it just outside


@kernel
def _add_lpt(
    start: int,
    stop: int,
    vectors: np.ndarray,
    own: float,
    psi: np.ndarray,
    factors: np.ndarray,
    period: float,
) -> None:
    values, psi_1, psi_2 = vectors[start:stop], psi[0, start:stop], psi[1, start:stop]
    for n in range(len(values)):
        value = float32(own * values[n] + factors[0] * psi_1[n] + factors[1] * psi_2[n])
        values[n] = _into_box(value, float32(period)) if period else value


@kernel
def _kick_and_drift(
    start: int,
    stop: int,
    positions: np.ndarray,
    momenta: np.ndarray,
    psi: np.ndarray,
    potential: np.ndarray,
    box_size: float,
    step: Step,
) -> None:
    nodes, scale = potential.reshape(-1), float32(potential.shape[1] / box_size)
    kick, drift, period = float32(step.kick), float32(step.drift), float32(box_size)
    force_1, force_2 = float32(step.lpt_force[0]), float32(step.lpt_force[1])
    drift_1, drift_2 = float32(step.lpt_drift[0]), float32(step.lpt_drift[1])
    offsets = np.zeros(8 * BLOCK + LOOK_AHEAD, np.int64)
    fractions, field = np.empty(3 * BLOCK, np.float32), np.empty(3 * BLOCK, np.float32)
    for first in range(3 * start, 3 * stop, 3 * BLOCK):
        block = slice(first, min(first + 3 * BLOCK, 3 * stop))
        x, p, psi_1, psi_2 = positions[block], momenta[block], psi[0, block], psi[1, block]
        tabulate_stencils(offsets, fractions, x, potential.shape, scale)
        for n in range(len(x) // 3):
            prefetch(p, 3 * n)
            prefetch(psi_1, 3 * n)
            prefetch(psi_2, 3 * n)
            prefetch(x, 3 * (n + BLOCK))
            prefetch_stencil(nodes, offsets, n + LOOK_AHEAD)
            along = field_at(nodes, offsets, fractions, n)
            for axis in range(3):
                field[uint64(3 * n + axis)] = along[axis]
        for n in range(len(x)):
            p[n] += kick * (field[n] - force_1 * psi_1[n] - force_2 * psi_2[n])
            x[n] = _into_box(
                x[n] + (drift * p[n] + drift_1 * psi_1[n] + drift_2 * psi_2[n]), period
            )
