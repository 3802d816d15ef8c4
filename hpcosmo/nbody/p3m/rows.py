"""Copying chosen rows of (n, 3) arrays on all threads, where numpy's indexing would use one."""

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.threads import in_ranges


def take_rows(whole: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """whole[rows]"""
    part = np.empty((len(rows), 3), whole.dtype)
    in_ranges(lambda *share: _take(*share, whole, rows, part), len(rows))
    return part


def put_rows(whole: np.ndarray, rows: np.ndarray, part: np.ndarray) -> None:
    """whole[rows] = part"""
    in_ranges(lambda *share: _put(*share, whole, rows, part), len(rows))


@kernel
def _take(start: int, stop: int, whole: np.ndarray, rows: np.ndarray, part: np.ndarray) -> None:
    for n in range(uint64(start), uint64(stop)):
        for axis in range(3):
            part[n, axis] = whole[uint64(rows[n]), axis]


@kernel
def _put(start: int, stop: int, whole: np.ndarray, rows: np.ndarray, part: np.ndarray) -> None:
    for n in range(uint64(start), uint64(stop)):
        for axis in range(3):
            whole[uint64(rows[n]), axis] = part[n, axis]
