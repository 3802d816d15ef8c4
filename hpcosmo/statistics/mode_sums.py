"""Summing the power of Fourier modes into the spectrum's shells."""

import math

import numpy as np

from hpcosmo.compute.kernels import inline, kernel


@inline
def add_row_power(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    x: int,
    y: int,
    n: np.ndarray,
    phase: np.ndarray,
    correction: np.ndarray,
) -> None:
    """Add |mode|² / window² along z to each shell's sum, counting both k and −k."""
    across = n[x] * n[x] + n[y] * n[y]
    row_phase = phase[x] * phase[y]
    row_correction = correction[x] * correction[y] / 4  # the mean of two grids, squared
    shell = int(math.sqrt(across))
    for z in range(len(sums)):
        if across + z * z >= (shell + 1) * (shell + 1):
            shell += 1
        if shell >= len(sums):
            break
        mode = first[z] + second[z] * row_phase * phase[z]
        mirrored = 2 if z else 1
        sums[shell] += (mode.real**2 + mode.imag**2) * row_correction * correction[z] * mirrored


@kernel
def add_sheet_power(
    sums: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    y: int,
    n: np.ndarray,
    phase: np.ndarray,
    correction: np.ndarray,
) -> None:
    for x in range(len(n)):
        add_row_power(sums, first[x], second[x], x, y, n, phase, correction)
