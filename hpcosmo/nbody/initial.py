"""Gaussian initial conditions and their second-order Lagrangian (2LPT) displacements."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from hpcosmo.mesh.fourier import Grid, frequencies
from hpcosmo.parallel.threads import for_each

LinearPower = Callable[[np.ndarray], np.ndarray]


def linear_density(
    power: LinearPower,
    box_size: float,
    size: int,
    seed: Sequence[int],
    fixed_amplitude: bool = False,
    invert_phases: bool = False,
) -> Grid:
    """Modes of a Gaussian field with the spectrum `power`, scaled so that `backward` gives δ.

    Each plane of white noise has its own random stream, so threads do not change the field.
    """
    grid = Grid(size)

    def draw(x: int) -> None:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(x,)))
        grid.real[x] = rng.standard_normal((size, size), np.float32)

    for_each(draw, size)
    grid.forward()

    squares = np.arange(1, 3 * (size // 2) ** 2 + 1)
    amplitude = np.zeros(len(squares) + 1, np.float32)  # by squared wavenumber
    amplitude[1:] = np.sqrt(power(2 * np.pi / box_size * np.sqrt(squares)) / box_size**3)
    amplitude *= -1 if invert_phases else 1
    in_plane = _squared_wavenumbers(size)
    n = frequencies(size)

    def colour(x: int) -> None:
        noise = grid.modes[x]
        modulus = np.maximum(np.abs(noise), 1e-20) if fixed_amplitude else size**1.5
        noise *= amplitude[in_plane + n[x] ** 2] / modulus

    for_each(colour, size)
    return grid


def lpt_displacements(density: Grid, box_size: float) -> np.ndarray:
    """Displacements ψ in Mpc/h, of shape (order, particle, axis), with x = q + D1 ψ1 + D2 ψ2.

    `density` holds the modes of the linear δ, and is overwritten.
    """
    size = density.size
    displacements = np.empty((2, size, size, size, 3), np.float32)
    scratch = Grid(size)

    def derivative(*axes: int) -> np.ndarray:
        scratch.backward(_derivative_of(density, axes, box_size))
        return scratch.real

    _solve_poisson(density, box_size)
    for axis in range(3):
        np.negative(derivative(axis), out=displacements[0, ..., axis])

    diagonal = displacements[1].reshape(3, size, size, size)  # borrowed until ψ2 is known
    for axis in range(3):
        diagonal[axis] = derivative(axis, axis)
    source = np.zeros((size,) * 3, np.float32)
    for i, j in combinations(range(3), 2):
        source += diagonal[i] * diagonal[j]
        source -= np.square(derivative(i, j))

    np.divide(source, size**3, out=density.real)
    density.forward()
    _solve_poisson(density, box_size)
    for axis in range(3):
        displacements[1, ..., axis] = derivative(axis)
    return displacements.reshape(2, -1, 3)


def _squared_wavenumbers(size: int) -> np.ndarray:
    n = frequencies(size)
    return n[:, None] ** 2 + n[: size // 2 + 1] ** 2


def _solve_poisson(grid: Grid, box_size: float) -> None:
    """Divide the modes by −k². The mean goes, and the Nyquist planes, which have no gradient."""
    n = frequencies(grid.size)
    in_plane = _squared_wavenumbers(grid.size).astype(np.float32)
    scale = -((box_size / (2 * np.pi)) ** 2)

    def divide(x: int) -> None:
        grid.modes[x] *= scale / np.maximum(in_plane + int(n[x]) ** 2, 1)

    for_each(divide, grid.size)
    nyquist = grid.size // 2
    grid.modes[0, 0, 0] = grid.modes[nyquist] = grid.modes[:, nyquist] = 0
    grid.modes[:, :, nyquist] = 0


def _derivative_of(grid: Grid, axes: Sequence[int], box_size: float) -> Callable[[int], np.ndarray]:
    """Sheets of the modes of the grid's derivative along the given axes."""
    ik = 2j * np.pi / box_size * frequencies(grid.size)
    along_x, along_y, along_z = ((ik ** axes.count(axis)).astype(np.complex64) for axis in range(3))
    in_sheet = np.outer(along_x, along_z[: grid.size // 2 + 1])
    return lambda y: grid.modes[:, y] * (in_sheet * along_y[y])
