"""The update of one coordinate of one particle, which the CPU's and the GPU's kernels share."""

import numpy as np
from numba import float32

from hpcosmo.compute.kernels import inline

Factors = tuple[float, ...]  # the six numbers of a `Step`


@inline
def into_box(x: float, box_size: float) -> float:
    x -= box_size * np.floor(x / box_size)
    return x if 0 <= x < box_size else float32(0)  # rounding can land it just outside


@inline
def with_lpt(
    value: float, own: float, psi_1: float, psi_2: float, first: float, second: float, period: float
) -> float:
    """own × value + first × ψ1 + second × ψ2, wrapped if there is a period."""
    total = float32(own * value + first * psi_1 + second * psi_2)
    return into_box(total, period) if period else total


@inline
def leap(
    state: tuple[float, ...], field: float, factors: Factors, box_size: float
) -> tuple[float, float]:
    """One `Step` of one component, from its position, momentum, ψ1 and ψ2."""
    x, p, psi_1, psi_2 = state
    kick, drift, force_1, force_2, drift_1, drift_2 = factors
    p += kick * (field - force_1 * psi_1 - force_2 * psi_2)
    return into_box(x + (drift * p + drift_1 * psi_1 + drift_2 * psi_2), box_size), p
