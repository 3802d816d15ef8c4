"""The spectrum's bins: shells [n, n + 1) × 2π/L of the lattice of Fourier modes."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Spectrum:
    """A power spectrum in shells of width 2π/L, from the fundamental mode up to Nyquist.

    - `k`: the mean wavenumber of each shell's modes, in h/Mpc
    - `power`: their mean power in (Mpc/h)³, with the shot noise still in it
    - `modes`: how many are independent; k and −k count once
    - `shot_noise`: the particles' Poisson noise in (Mpc/h)³; 0 for a ready-made grid
    - `box_size`: L, in Mpc/h
    - `parameters`: the redshift and cosmology that the source states, apart from Ωm and σ8
    - `matter`: "cold" or "total", or else words such as "halos"; None if unknown
    - `method`: the source, the mesh and the other settings of the measurement
    - `multipoles`: if there is a line of sight, P_ℓ by ℓ = 0, 2 and 4: the mean over each shell's
      modes of (2ℓ + 1) L_ℓ(μ) P(k), with the shot noise still in it
    - `multipole_noise`: that noise, by ℓ and shell. A shell's modes are not isotropic, so P_4 has
      some
    """

    k: np.ndarray
    power: np.ndarray
    modes: np.ndarray
    shot_noise: float
    box_size: float | None = None
    parameters: dict[str, float] = field(default_factory=dict)
    matter: str | None = None
    method: dict[str, object] = field(default_factory=dict)
    multipoles: dict[int, np.ndarray] = field(default_factory=dict)
    multipole_noise: dict[int, np.ndarray] = field(default_factory=dict)


class Shells:
    """Shells n = 1 … count, and the distinct mode lengths that they hold."""

    def __init__(self, count: int) -> None:
        per_square = lattice_points(count + 1)
        squares = np.flatnonzero(per_square)[1:]
        self.lengths = np.sqrt(squares)  # in units of 2π/L
        self._multiplicity = per_square[squares] // 2
        self._shell = self.lengths.astype(np.int64) - 1
        self.modes = np.bincount(self._shell, self._multiplicity).astype(np.int64)

    def average(self, values: np.ndarray) -> np.ndarray:
        """The mean over each shell's modes of `values`, given at `lengths`."""
        return np.bincount(self._shell, self._multiplicity * values) / self.modes

    def mean_k(self, box_size: float) -> np.ndarray:
        return self.average(self.lengths) * 2 * np.pi / box_size


@lru_cache(maxsize=8)
def shells_of_mesh(mesh: int) -> Shells:
    """The shells that lie wholly below the mesh's Nyquist frequency."""
    return Shells(mesh // 2 - 1)


def lattice_points(radius: int) -> np.ndarray:
    """How many integer vectors have each squared length below radius².

    That is the counts along one axis, convolved with themselves for three axes.
    """
    limit = radius**2
    on_axis = np.bincount(np.arange(1 - radius, radius) ** 2, minlength=limit)
    length = 1 << (3 * limit).bit_length()
    return np.fft.irfft(np.fft.rfft(on_axis, length) ** 3)[:limit].round().astype(np.int64)
