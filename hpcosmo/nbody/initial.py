"""Gaussian initial conditions and their second-order Lagrangian (2LPT) displacements."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from hpcosmo.compute.devices import HOST, Array, Device
from hpcosmo.compute.threads import for_each
from hpcosmo.cosmology.draws import LinearPower
from hpcosmo.mesh.fourier import AnyGrid, frequencies, grid_on


def linear_density(
    power: LinearPower,
    box_size: float,
    size: int,
    seed: Sequence[int],
    fixed_amplitude: bool = False,
    invert_phases: bool = False,
    cutoff: float | None = None,
    phases_of: int | None = None,
    device: Device = HOST,
) -> AnyGrid:
    """Modes of a Gaussian field with the spectrum `power`, scaled so that `become` gives δ.

    Modes beyond `cutoff` times the Nyquist frequency are left out. With `phases_of`, the modes
    are the long ones of a field of that size.
    """
    grid = _white_noise(phases_of or size, seed, device)
    if grid.size != size:
        grid = _long_modes(grid, size)

    squares = np.arange(1, 3 * (size // 2) ** 2 + 1)
    amplitude = np.zeros(len(squares) + 1, np.float32)  # by squared wavenumber
    amplitude[1:] = np.sqrt(power(2 * np.pi / box_size * np.sqrt(squares)) / box_size**3)
    amplitude *= -1 if invert_phases else 1
    if cutoff:
        amplitude[int((cutoff * size / 2) ** 2) + 1 :] = 0
    table, squares_at = device.put(amplitude), _squared_wavenumbers(grid, np.int64)

    def colour(xs: slice) -> None:
        noise = grid.modes[xs]
        modulus = abs(noise).clip(1e-20) if fixed_amplitude else size**1.5
        noise *= table[squares_at(xs)] / modulus

    grid.each_slab(colour)
    return grid


def _white_noise(size: int, seed: Sequence[int], device: Device) -> AnyGrid:
    """Its modes. Each plane has its own stream on the host, so threads and devices change none."""
    grid = grid_on(device, size)

    def draw(x: int) -> None:
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(x,)))
        grid.real[x] = device.put(rng.standard_normal((size, size), np.float32))

    for_each(draw, size)
    grid.forward()
    return grid


def _long_modes(noise: AnyGrid, size: int) -> AnyGrid:
    """Those that a smaller grid holds, with the variance of its own white noise."""
    grid, rows = grid_on(noise.device, size), noise.device.put(frequencies(size) % noise.size)
    kept = noise.modes[:, :, : size // 2 + 1][rows][:, rows]
    grid.modes[:] = kept * (size / noise.size) ** 1.5
    return grid


def lpt_displacements(density: AnyGrid, box_size: float, differences: bool = False) -> Array:
    """Displacements ψ in Mpc/h, of shape (order, particle, axis), with x = q + D1 ψ1 + D2 ψ2.

    `density` holds the modes of the linear δ, and is overwritten. Gradients are exact, or with
    `differences` those of a fourth-order stencil.
    """
    size, device = density.size, density.device
    displacements = device.empty((2, size, size, size, 3))
    scratch = grid_on(device, size)
    angles = 2 * np.pi / size * frequencies(size)
    slopes = (8 * np.sin(angles) - np.sin(2 * angles)) / 6 if differences else angles

    def derivative(*axes: int, sign: int = 1) -> Array:
        scratch.become(_derivative_of(density, axes, sign, 1j * size / box_size * slopes))
        return scratch.real

    _solve_poisson(density, box_size)
    for axis in range(3):
        displacements[0, ..., axis] = derivative(axis, sign=-1)

    diagonal = displacements[1].reshape(3, size, size, size)  # borrowed until ψ2 is known
    for axis in range(3):
        diagonal[axis] = derivative(axis, axis)
    source = device.zeros((size,) * 3)
    for i, j in combinations(range(3), 2):
        source += diagonal[i] * diagonal[j]
        source -= derivative(i, j) ** 2

    source /= size**3
    density.real[:] = source
    density.forward()
    _solve_poisson(density, box_size)
    for axis in range(3):
        displacements[1, ..., axis] = derivative(axis)
    return displacements.reshape(2, -1, 3)


def _squared_wavenumbers(grid: AnyGrid, dtype: type[np.number]) -> Callable[[slice], Array]:
    """Of the modes at some x indices."""
    squares = grid.device.put((frequencies(grid.size) ** 2).astype(dtype))
    in_plane = squares[:, None] + squares[: grid.size // 2 + 1]
    return lambda xs: squares[xs, None, None] + in_plane


def _solve_poisson(grid: AnyGrid, box_size: float) -> None:
    """Divide the modes by −k². The mean goes, and the Nyquist planes, which have no gradient."""
    squares_at, scale = _squared_wavenumbers(grid, np.float32), -((box_size / (2 * np.pi)) ** 2)

    def divide(xs: slice) -> None:
        grid.modes[xs] *= scale / squares_at(xs).clip(1)

    grid.each_slab(divide)
    nyquist = grid.size // 2
    grid.modes[0, 0, 0] = grid.modes[nyquist] = grid.modes[:, nyquist] = 0
    grid.modes[:, :, nyquist] = 0


def _derivative_of(
    grid: AnyGrid, axes: Sequence[int], sign: int, ik: np.ndarray
) -> Callable[[slice], Array]:
    """The modes, at some y indices, of the grid's derivative along the given axes."""
    along_x, along_y, along_z = (
        grid.device.put((ik ** axes.count(axis)).astype(np.complex64)) for axis in range(3)
    )
    in_sheet = sign * along_x[:, None, None] * along_z[: grid.size // 2 + 1]
    return lambda ys: grid.modes[:, ys] * (in_sheet * along_y[ys, None])
