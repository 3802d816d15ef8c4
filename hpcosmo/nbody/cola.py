"""COLA (Tassev et al. 2013): leapfrog steps in a frame that follows the 2LPT trajectories.

With p = a² (dx/dt) / H0 and g = −∇∇⁻²δ, the equations of motion are

    dx/da = p / (a³ E)        dp/da = (3/2) Ωm g / (a² E)

2LPT solves them with g = D1 ψ1 + (D2 − D1²) ψ2. Only the rest of g is integrated, so large
scales are exact however few the steps.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import float32
from scipy.integrate import fixed_quad

from hpcosmo.cosmology.growth import Growth, expansion_rate
from hpcosmo.nbody.gravity import MeshPotential, field_at
from hpcosmo.parallel.kernels import inline, kernel
from hpcosmo.parallel.threads import for_each, in_ranges

HUBBLE_VELOCITY = 100.0  # km/s per Mpc/h

# Within a step, the residual momentum is taken to vary as this power of a.
_RESIDUAL_POWER = -2.5


class Step(NamedTuple):
    """p += kick (g − lpt_force · ψ), then x += drift p + lpt_drift · ψ."""

    kick: float
    lpt_force: tuple[float, float]
    drift: float
    lpt_drift: tuple[float, float]


def evolve(
    displacements: np.ndarray, omega_m: float, box_size: float, mesh: int, times: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Positions in Mpc/h and peculiar velocities in km/s at the last scale factor of `times`.

    `displacements` are those of `lpt_displacements`.
    """
    growth = Growth(omega_m)
    positions = _lattice(round(displacements.shape[2] ** (1 / 3)), box_size, mesh)
    momenta = np.zeros_like(positions)
    count = len(positions)

    def add_lpt(vectors: np.ndarray, own: float, factors: np.ndarray, period: float) -> None:
        in_ranges(
            lambda *rows: _add_lpt(*rows, vectors, own, displacements, factors, period), count
        )

    def take(step: Step) -> None:
        potential.solve(positions)
        state = (positions, momenta, displacements, potential.grid.padded, box_size)
        in_ranges(lambda *rows: _kick_and_drift(*rows, *state, step), count)

    add_lpt(positions, 1.0, growth.factors(times[0]), box_size)
    potential = MeshPotential(box_size, mesh)
    for step in _steps(omega_m, growth, times):
        take(step)
    a = times[-1]
    lpt_velocity = HUBBLE_VELOCITY * a * expansion_rate(omega_m, a) * growth.rates(a)
    add_lpt(momenta, HUBBLE_VELOCITY / a, lpt_velocity, 0.0)
    return positions, momenta


def _steps(omega_m: float, growth: Growth, times: np.ndarray) -> Iterator[Step]:
    """Kicks between the midpoints of `times`, and drifts between `times`; the last only kicks."""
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
    if not 0 <= x < box_size:
        x = float32(x - box_size * np.floor(x / box_size))
        if x >= box_size:  # by rounding
            x = float32(0)
    return x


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
    """vectors = own × vectors + factors · ψ, wrapped if there is a period."""
    for particle in range(np.uint64(start), np.uint64(stop)):
        for axis in range(3):
            lpt = factors[0] * psi[0, axis, particle] + factors[1] * psi[1, axis, particle]
            value = float32(own * vectors[particle, axis] + lpt)
            vectors[particle, axis] = _into_box(value, period) if period else value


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
    _, mesh, row_length = potential.shape
    nodes = potential.reshape(-1)
    scale = mesh / box_size
    kick, drift = float32(step.kick), float32(step.drift)
    force_1, force_2 = float32(step.lpt_force[0]), float32(step.lpt_force[1])
    drift_1, drift_2 = float32(step.lpt_drift[0]), float32(step.lpt_drift[1])
    for particle in range(np.uint64(start), np.uint64(stop)):
        point = positions[particle, 0], positions[particle, 1], positions[particle, 2]
        field = field_at(
            nodes, mesh, row_length, point[0] * scale, point[1] * scale, point[2] * scale
        )
        for axis in range(3):
            psi_1, psi_2 = psi[0, axis, particle], psi[1, axis, particle]
            residual = field[axis] - force_1 * psi_1 - force_2 * psi_2
            momentum = momenta[particle, axis] + kick * residual
            momenta[particle, axis] = momentum
            moved = point[axis] + (drift * momentum + drift_1 * psi_1 + drift_2 * psi_2)
            positions[particle, axis] = _into_box(moved, box_size)
