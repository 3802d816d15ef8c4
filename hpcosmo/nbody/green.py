"""Green's functions of the mesh force, in cells, tabulated over one octant of the modes."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hpcosmo.compute.threads import for_each

Plane = Callable[[int], np.ndarray]

# The two parts of COLA's force meet as exp(−(k/edge)⁸) along each axis, with the edge at this
# multiple of the particles' Nyquist frequency. That is flat to half of it, and gone by 1.5.
_LATTICE_EDGE, _EDGE_POWER = 1.2, 8


@lru_cache(maxsize=1)
def whole_force(mesh: int, sharpening: float) -> np.ndarray:
    """The inverse of the finite-difference Laplacian, with `sharpening` CIC windows removed."""
    return _tabulate(mesh // 2 + 1, _sharpened(mesh, sharpening))


@lru_cache(maxsize=1)
def force_in_two_parts(
    mesh: int, particles: int, sharpening: float
) -> tuple[np.ndarray, np.ndarray]:
    """For the modes that a lattice of particles³ can carry, and for those beyond it.

    The first is exact, as 1 / (W² k·sin k) for CIC's window W and central differences. Towards the
    mesh's own Nyquist frequency that diverges, and gives way to `whole_force`.
    """
    k, sharpened = _wavenumbers(mesh), _sharpened(mesh, sharpening)
    windows, gradient = _multiplied(np.sinc(k / (2 * np.pi)) ** 4), _summed(k * np.sin(k).round(12))
    lattice_edge = _LATTICE_EDGE * np.pi * particles / mesh
    carried, exact = (
        _multiplied(np.exp(-((k / edge) ** _EDGE_POWER)))
        for edge in (lattice_edge, min(lattice_edge, _LATTICE_EDGE * np.pi / 2))
    )

    def within(y: int) -> np.ndarray:
        resolved = exact(y) / (windows(y) * gradient(y))
        return resolved + (carried(y) - exact(y)) * sharpened(y)

    return _tabulate(len(k), within), _tabulate(len(k), lambda y: (1 - carried(y)) * sharpened(y))


def _sharpened(mesh: int, sharpening: float) -> Plane:
    k = _wavenumbers(mesh)
    laplacian = _summed((2 * np.sin(k / 2)) ** 2)
    windows = _multiplied(np.sinc(k / (2 * np.pi)) ** (-2 * sharpening))
    return lambda y: windows(y) / laplacian(y)


@lru_cache(maxsize=1)
def long_range_force(mesh: int, reach: float) -> np.ndarray:
    """For the pull of a cloud of density (1 − r²/reach²)², which `pairs` completes.

    It is the least-squares optimum for CIC and central differences (Hockney & Eastwood 1981).
    The cloud has next to no power beyond the Nyquist frequency, so its aliases are left out.
    """
    from scipy.special import spherical_jn

    k, squares = _wavenumbers(mesh), _summed(np.arange(mesh // 2 + 1) ** 2)
    radius = k[1] * np.sqrt(np.arange(3 * (mesh // 2) ** 2 + 1).clip(1))
    cloud = 105 * spherical_jn(3, radius * reach) / (radius * reach) ** 3 / radius**2
    slope = np.sin(k).round(12)
    along, length = _summed(slope * k), _summed(slope**2)
    windows = _multiplied(np.sinc(k / (2 * np.pi)) ** 4 / (1 - 2 / 3 * np.sin(k / 2) ** 2) ** 2)
    return _tabulate(len(k), lambda y: cloud[squares(y)] * windows(y) * along(y) / length(y))


def _wavenumbers(mesh: int) -> np.ndarray:
    return 2 * np.pi / mesh * np.arange(mesh // 2 + 1)


def _summed(per_axis: np.ndarray) -> Plane:
    in_plane = np.add.outer(per_axis, per_axis)
    return lambda y: in_plane + per_axis[y]


def _multiplied(per_axis: np.ndarray) -> Plane:
    in_plane = np.outer(per_axis, per_axis)
    return lambda y: in_plane * per_axis[y]


def _tabulate(size: int, plane: Plane) -> np.ndarray:
    """Modes that have no gradient get 0."""
    table = np.empty((size,) * 3, np.float32)

    def fill(y: int) -> None:
        with np.errstate(divide="ignore", invalid="ignore"):
            table[y] = np.nan_to_num(plane(y), posinf=0, neginf=0)

    for_each(fill, size)
    return table
