"""Particles in a periodic box, and the leapfrog step that both solvers take.

With p = a² (dx/dt) / H0 and g = −∇∇⁻²δ, the equations of motion are

    dx/da = p / (a³ E)        dp/da = (3/2) Ωm g / (a² E)
"""

from typing import NamedTuple

import numpy as np
from numba import float32, uint64

from hpcosmo.compute.devices import HOST, Array, Device, on_gpu
from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.simd import prefetch
from hpcosmo.compute.threads import in_ranges
from hpcosmo.mesh.stencils import BLOCK, LOOK_AHEAD
from hpcosmo.nbody.gravity import MeshPotential, field_at, prefetch_stencil, tabulate_stencils
from hpcosmo.nbody.updates import Factors, into_box, leap, with_lpt

HUBBLE_VELOCITY = 100.0  # km/s per Mpc/h

_NO_FRAME = np.empty((2, 0, 3), np.float32)


class Step(NamedTuple):
    """p += kick (g − lpt_force · ψ), then x += drift p + lpt_drift · ψ."""

    kick: float
    drift: float
    lpt_force: tuple[float, float] = (0.0, 0.0)
    lpt_drift: tuple[float, float] = (0.0, 0.0)


def lattice(size: int, box_size: float, offset: np.ndarray, device: Device = HOST) -> Array:
    """Unperturbed positions, with the first at `offset` in Mpc/h."""
    lines = np.arange(size) / size * box_size + offset[:, None]
    (xs, ys, zs), points = device.put(lines.astype(np.float32)), device.empty((size,) * 3 + (3,))

    def fill(start: int, stop: int) -> None:
        slab = points[start:stop]
        slab[..., 0], slab[..., 1], slab[..., 2] = xs[start:stop, None, None], ys[:, None], zs

    in_ranges(fill, size)
    return points.reshape(-1, 3)


def add_lpt(
    vectors: Array, own: float, psi: Array, factors: np.ndarray, period: float = 0.0
) -> None:
    """vectors = own × vectors + factors · ψ, wrapped if there is a period."""
    flat = vectors.reshape(-1)
    arguments = flat, float(own), psi.reshape(2, -1), *factors.tolist(), np.float32(period)
    if on_gpu(flat):
        from hpcosmo.compute.gpu import gpu_of
        from hpcosmo.nbody import gpu

        gpu_of(flat).launch(gpu.add_lpt, len(flat), *arguments)
    else:
        in_ranges(lambda *part: _add_lpt(*part, *arguments), len(flat))


def move(positions: Array, factor: float, vectors: np.ndarray, box_size: float) -> None:
    """positions += factor × vectors, wrapped. `vectors` has a row for each particle, or one."""
    if on_gpu(positions):
        positions += positions.new_tensor(factor * vectors)
        positions %= box_size
        positions[positions >= box_size] = 0
    else:
        rows = np.ascontiguousarray(vectors, np.float32).reshape(-1, 3)
        arguments = positions, np.float32(factor), rows, np.float32(box_size)
        in_ranges(lambda *part: _move(*part, *arguments), len(positions))


def take_step(
    step: Step, positions: Array, momenta: Array, potential: MeshPotential, psi: Array = _NO_FRAME
) -> None:
    """Kick by a solved potential, and drift. ψ has shape (order, particle, axis)."""
    state = positions.reshape(-1), momenta.reshape(-1), psi.reshape(2, 3 * psi.shape[1])
    factors = tuple(np.array([step.kick, step.drift, *step.lpt_force, *step.lpt_drift], np.float32))
    arguments = *state, potential.grid.padded, np.float32(potential.box_size), factors
    if on_gpu(positions):
        from hpcosmo.compute.gpu import gpu_of
        from hpcosmo.nbody import gpu

        gpu_of(positions).launch(gpu.kick_and_drift, len(positions), *arguments)
    else:
        in_ranges(lambda *rows: _kick_and_drift(*rows, *arguments), len(positions))


@kernel
def _add_lpt(
    start: int,
    stop: int,
    vectors: np.ndarray,
    own: float,
    psi: np.ndarray,
    first: float,
    second: float,
    period: float,
) -> None:
    values, psi_1, psi_2 = vectors[start:stop], psi[0, start:stop], psi[1, start:stop]
    for n in range(len(values)):
        values[n] = with_lpt(values[n], own, psi_1[n], psi_2[n], first, second, period)


@kernel
def _kick_and_drift(
    start: int,
    stop: int,
    positions: np.ndarray,
    momenta: np.ndarray,
    psi: np.ndarray,
    potential: np.ndarray,
    box_size: float,
    factors: Factors,
) -> None:
    nodes, scale = potential.reshape(-1), float32(potential.shape[1] / box_size)
    offsets = np.zeros(8 * BLOCK + LOOK_AHEAD, np.int64)
    fractions, field = np.empty(3 * BLOCK, np.float32), np.empty(3 * BLOCK, np.float32)
    zeros = np.zeros(3 * BLOCK, np.float32)
    for first in range(3 * start, 3 * stop, 3 * BLOCK):
        block = slice(first, min(first + 3 * BLOCK, 3 * stop))
        x, p = positions[block], momenta[block]
        psi_1, psi_2 = (psi[0, block], psi[1, block]) if psi.size else (zeros, zeros)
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
            x[n], p[n] = leap((x[n], p[n], psi_1[n], psi_2[n]), field[n], factors, box_size)


@kernel
def _move(
    start: int,
    stop: int,
    positions: np.ndarray,
    factor: float,
    vectors: np.ndarray,
    box_size: float,
) -> None:
    if len(vectors) == len(positions):
        x, v = positions[start:stop].reshape(-1), vectors[start:stop].reshape(-1)
        for n in range(len(x)):
            x[n] = into_box(x[n] + factor * v[n], box_size)
        return
    for n in range(uint64(start), uint64(stop)):
        for axis in range(3):
            positions[n, axis] = into_box(positions[n, axis] + factor * vectors[0, axis], box_size)
