"""The multipoles of a field's power, or of two fields' cross-power, about a box's axis."""

import math

import numpy as np

from hpcosmo.compute.kernels import kernel
from hpcosmo.mesh.field import Field, each_sheet
from hpcosmo.statistics.shells import Spectrum, shells_of_mesh

# (2ℓ + 1) times Legendre's L_ℓ(μ), as coefficients of 1, μ² and μ⁴.
_LEGENDRE = {0: (1, 0, 0), 2: (-5 / 2, 15 / 2, 0), 4: (27 / 8, -270 / 8, 315 / 8)}


def multipole_spectrum(fields: list[Field], axis: int, pair_weight: float) -> Spectrum:
    """P_ℓ = (2ℓ + 1) V ⟨L_ℓ(μ) Re δ δ′*⟩ in each shell, where δ′ is the last field's.

    `pair_weight` is Σ w w′ over the points that both fields hold. Collective.
    """
    first, last = fields[0], fields[-1]
    mesh, volume, (n, _, _) = first.mesh, first.box_size**3, first.tables
    sums = np.zeros((mesh, mesh // 2, 4))  # by y index, so that threads and ranks change no bit

    def add_sheet(y: int, *sheets: list[np.ndarray]) -> None:
        modes = [one.contrast(y, own, mesh // 2) for one, own in zip(fields, sheets, strict=True)]
        _add_moments(sums[y], modes[0], modes[-1], y, n, axis)

    each_sheet(fields, add_sheet)
    shells = shells_of_mesh(mesh)
    *moments, mu_4 = first.team.sum(sums).sum(axis=0)[1:].T / (2 * shells.modes)
    multipoles = {ell: volume * np.dot(terms, moments) for ell, terms in _LEGENDRE.items()}
    shot_noise = float(volume * pair_weight / (first.mass * last.mass))
    # A shell has the symmetry of a cube, so ⟨μ²⟩ is exactly 1/3.
    noise = {
        ell: shot_noise * (constant + square / 3 + fourth * mu_4)
        for ell, (constant, square, fourth) in _LEGENDRE.items()
    }
    return Spectrum(
        k=shells.mean_k(first.box_size),
        power=multipoles[0].copy(),
        modes=shells.modes.copy(),
        shot_noise=shot_noise,
        box_size=float(first.box_size),
        multipoles=multipoles,
        multipole_noise=noise,
    )


@kernel
def _add_moments(
    sums: np.ndarray, first: np.ndarray, second: np.ndarray, y: int, n: np.ndarray, axis: int
) -> None:
    """Add a sheet's P, μ²P, μ⁴P and μ⁴ to each shell's sums, counting both k and −k."""
    for x in range(len(n)):
        across = n[x] * n[x] + n[y] * n[y]
        shell = int(math.sqrt(across))
        for z in range(0 if across else 1, len(sums)):
            square = across + z * z
            if square >= (shell + 1) * (shell + 1):
                shell += 1
            if shell >= len(sums):
                break
            along = z if axis == 2 else n[y] if axis == 1 else n[x]
            mu_2, mirrored = along * along / square, 2 if z else 1
            a, b = first[x, z], second[x, z]
            power = (a.real * b.real + a.imag * b.imag) * mirrored
            sums[shell, 0] += power
            sums[shell, 1] += power * mu_2
            sums[shell, 2] += power * mu_2 * mu_2
            sums[shell, 3] += mirrored * mu_2 * mu_2
