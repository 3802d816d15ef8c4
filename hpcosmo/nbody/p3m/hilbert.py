"""Ordering particles along a Hilbert curve, so that those close in the order are close in space."""

from functools import cache

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.threads import for_each, in_ranges, thread_count

_LEVELS = 15  # the curve visits 2¹⁵ cells a side
_AT_ONCE = 3  # levels in one look-up
_DIGIT_BITS = 3 * _AT_ONCE
_LEAST_TO_SHARE = 1 << 16


def hilbert_order(positions: np.ndarray, box_size: float) -> np.ndarray:
    """The indices of (n, 3) float32 positions inside the box, in the order of the curve."""
    keys = np.empty(len(positions), np.uint64)
    index_bits = len(positions).bit_length()
    arguments = keys, positions, 2**_LEVELS / box_size, _transitions(), index_bits
    in_ranges(lambda *rows: _find_keys(*rows, *arguments), len(keys))
    _sort(keys)
    keys &= np.uint64((1 << index_bits) - 1)
    return keys.view(np.int64)


def _sort(keys: np.ndarray) -> None:
    """Halve about the median until there is a part for each thread, and sort the parts."""
    parts = [keys]
    while len(parts) < thread_count() and len(parts[0]) > _LEAST_TO_SHARE:
        for_each(lambda n: parts[n].partition(len(parts[n]) // 2), len(parts))
        parts[:] = [half for part in parts for half in np.split(part, [len(part) // 2])]
    for_each(lambda n: parts[n].sort(), len(parts))


@cache
def _transitions() -> np.ndarray:
    """For a cell's orientation and the next bits of x, y and z: the orientation and digits below.

    Both the index and the value are (orientation << _DIGIT_BITS) + bits. An orientation is the
    corner at which the curve enters the cell, and the axis along which it leaves.
    """
    gray = np.arange(8) ^ np.arange(8) >> 1
    digit_of_gray = gray.argsort()
    entries, axes = np.array([0, 0, 0, 3, 3, 6, 6, 5]), np.array([0, 1, 1, 2, 2, 1, 1, 0])

    def rotated(bits: np.ndarray, left: np.ndarray) -> np.ndarray:
        return (bits << left % 3 | bits >> 3 - left % 3) & 7

    corner, axis, x, y, z = np.indices((8, 3, *[1 << _AT_ONCE] * 3))
    digits = np.zeros_like(x)
    for level in reversed(range(_AT_ONCE)):
        octant = (x >> level & 1) << 2 | (y >> level & 1) << 1 | z >> level & 1
        digit = digit_of_gray[rotated(octant ^ corner, -axis - 1)]
        corner, axis = corner ^ rotated(entries[digit], axis + 1), (axis + axes[digit] + 1) % 3
        digits = digits << 3 | digit
    return ((3 * corner + axis) << _DIGIT_BITS | digits).astype(np.uint16).ravel()


@kernel
def _find_keys(
    start: int,
    stop: int,
    keys: np.ndarray,
    positions: np.ndarray,
    scale: float,
    transitions: np.ndarray,
    index_bits: int,
) -> None:
    """A key is the place along the curve, with the particle's index in its lowest bits."""
    last, few, digits = 2**_LEVELS - 1, 2**_AT_ONCE - 1, 2**_DIGIT_BITS - 1
    for n in range(uint64(start), uint64(stop)):
        x = min(int(positions[n, 0] * scale), last)
        y = min(int(positions[n, 1] * scale), last)
        z = min(int(positions[n, 2] * scale), last)
        place = state = 0
        for level in range(_LEVELS - _AT_ONCE, -1, -_AT_ONCE):
            bits = (
                (x >> level & few) << _AT_ONCE | y >> level & few
            ) << _AT_ONCE | z >> level & few
            state = transitions[uint64(state & ~digits | bits)]
            place = place << _DIGIT_BITS | state & digits
        highest = uint64(place) << uint64(64 - 3 * _LEVELS)
        keys[n] = highest >> uint64(index_bits) << uint64(index_bits) | n
