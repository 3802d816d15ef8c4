"""Power spectra of particles: interlaced and corrected for the assignment window."""

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError
from hpcosmo.mesh.assignment import ORDERS, check_mesh, deposit, summing_type
from hpcosmo.mesh.fourier import Grid, frequencies
from hpcosmo.mesh.shells import Spectrum, shells_of_mesh
from hpcosmo.parallel.kernels import kernel
from hpcosmo.parallel.threads import for_each

MIN_MESH = 4


def power_spectrum(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    scheme: str = "tsc",
    weights: ArrayLike | None = None,
    interlaced: bool = True,
) -> Spectrum:
    """The spectrum of (n, 3) positions in a periodic box, both in Mpc/h, up to Nyquist."""
    positions = np.asarray(positions)
    meter = SpectrumMeter(box_size, mesh, positions.size // 3, scheme, interlaced)
    meter.add(positions, weights)
    return meter.spectrum()


class SpectrumMeter:
    """Takes `particles` particles in any number of chunks, then gives their spectrum once."""

    def __init__(
        self, box_size: float, mesh: int, particles: int, scheme: str, interlaced: bool = True
    ) -> None:
        check_mesh(box_size, mesh, scheme)
        if mesh < MIN_MESH:
            raise UserError(f"a spectrum needs a mesh of at least {MIN_MESH}, not {mesh}")
        self.box_size, self.mesh, self.scheme = box_size, mesh, scheme.lower()
        self._grids = [Grid(mesh) for _ in range(1 + interlaced)]
        dtype = summing_type(particles, mesh)
        self._sums = [grid.padded.astype(dtype, copy=False) for grid in self._grids]
        self._mass = self._squared_mass = 0.0

    def add(self, positions: np.ndarray, weights: ArrayLike | None = None) -> None:
        for index, sums in enumerate(self._sums):
            deposit(sums, positions, self.box_size, self.scheme, weights, shift=index / 2)
        if weights is None:
            self._mass += len(positions)
            self._squared_mass += len(positions)
        else:
            masses = np.asarray(weights)
            self._mass += masses.sum(dtype=np.float64)
            self._squared_mass += np.einsum("i,i", masses, masses, dtype=np.float64)

    def spectrum(self) -> Spectrum:
        if self._mass <= 0:
            raise UserError("a spectrum needs particles with a positive total weight")
        for grid, sums in zip(self._grids, self._sums, strict=True):
            if sums is not grid.padded:
                grid.padded[:] = sums
            grid.forward_planes()
        shells = shells_of_mesh(self.mesh)
        scale = self.box_size**3 / self._mass**2
        power = scale * self._shell_sums() / (2 * shells.modes)
        shot_noise = float(scale * self._squared_mass)
        return Spectrum(shells.mean_k(self.box_size), power, shells.modes.copy(), shot_noise)

    def _shell_sums(self) -> np.ndarray:
        """Σ |mode|² / window² over each shell, counting both k and −k."""
        n = frequencies(self.mesh)
        correction = np.sinc(n / self.mesh) ** (-2.0 * ORDERS[self.scheme])
        interlaced = len(self._grids) == 2
        # Undoes the second grid's half-cell shift, after which the odd aliases cancel.
        phase = np.exp(1j * np.pi * n / self.mesh * interlaced)
        sums = np.zeros((self.mesh, self.mesh // 2))

        def add_sheet(y: int) -> None:
            first = self._grids[0].sheet(y).copy()
            second = self._grids[1].sheet(y) if interlaced else first
            _sum_sheet(sums[y], first, second, y, n, phase, correction)

        for_each(add_sheet, self.mesh)
        return sums.sum(axis=0)[1:]


@kernel
def _sum_sheet(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    y: int,
    n: np.ndarray,
    phase: np.ndarray,
    correction: np.ndarray,
) -> None:
    limit = len(sums)
    for x in range(len(n)):
        across = n[x] ** 2 + n[y] ** 2
        row_phase = phase[x] * phase[y]
        row_correction = correction[x] * correction[y] / 4  # the mean of two grids, squared
        shell = int(np.sqrt(across))
        for z in range(limit):
            if across + z * z >= (shell + 1) ** 2:
                shell += 1
            if shell >= limit:
                break
            mode = first[x, z] + second[x, z] * row_phase * phase[z]
            mirrored = 2 if z else 1
            sums[shell] += (mode.real**2 + mode.imag**2) * row_correction * correction[z] * mirrored
