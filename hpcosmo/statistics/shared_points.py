"""Points that lie in both of two catalogues, and so give their cross-spectrum shot noise."""

from collections.abc import Iterator

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.core.chunks import pieces
from hpcosmo.mesh.assignment import CHUNK
from hpcosmo.statistics.tracers import Tracers

_MOST_COMPARED = 1 << 18  # points of the smaller catalogue


def shared_weight(first: Tracers, second: Tracers) -> float:
    """Σ w w′ over the pairs of one point from each whose positions are equal as float32.

    If both catalogues are large, it is scaled up from the points with the lowest hashes of their
    positions, which are the same points in both. Collective.
    """
    fewer, more = sorted((first, second), key=lambda tracers: tracers.count)
    team, fraction = first.team, min(1.0, _MOST_COMPARED / fewer.count)
    highest = np.uint64(int(fraction * 2**64) - 1)
    parts, squares = [], np.zeros(2)  # Σw² of all, and of the sample
    for keys, weights in _hashed(fewer):
        kept = keys <= highest
        parts.append((keys[kept], weights[kept]))
        squares += [np.einsum("i,i", some, some) for some in (weights, parts[-1][1])]
    parts = [part for theirs in team.gather(parts) for part in theirs]
    slots = 2 << sum(len(keys) for keys, _ in parts).bit_length()  # under half are filled
    table = np.zeros(slots, np.uint64), np.zeros(slots)
    for part in parts:
        _enter(*table, *part)
    shared = sum(_matched(*table, *piece, highest) for piece in _hashed(more))
    whole, sample, shared = team.sum(np.append(squares, shared))
    return float(shared * whole / sample) if sample else 0.0


def _hashed(tracers: Tracers) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The hashes and weights of this rank's points, in pieces."""
    for positions, weights in tracers.chunks():
        masses = np.broadcast_to(1.0 if weights is None else weights, len(positions))
        for rows in pieces(len(positions), CHUNK):
            points = np.add(positions[rows], 0, dtype=np.float32, order="C")  # −0 becomes 0
            yield _hashes(points.view(np.uint32)), masses[rows].astype(float)


@kernel
def _hashes(bits: np.ndarray) -> np.ndarray:
    """Of each row. Multiplying by an odd number spreads bits up, and the shifts bring them down."""
    odd = uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio
    keys = np.empty(len(bits), np.uint64)
    for n in range(len(bits)):
        key = uint64(0)
        for axis in range(3):
            key = (key ^ uint64(bits[n, axis])) * odd
            key = (key ^ (key >> uint64(32))) * odd
            key ^= key >> uint64(29)
        keys[n] = max(key, uint64(1))  # 0 marks an empty slot
    return keys


@inline
def _slot(known: np.ndarray, key: int) -> int:
    """Where a key lies in an open hash table, or else the empty slot where it would."""
    last = uint64(len(known) - 1)
    slot = key & last
    while known[slot] and known[slot] != key:
        slot = (slot + uint64(1)) & last
    return slot


@kernel
def _enter(known: np.ndarray, totals: np.ndarray, keys: np.ndarray, weights: np.ndarray) -> None:
    for n in range(len(keys)):
        slot = _slot(known, keys[n])
        known[slot] = keys[n]
        totals[slot] += weights[n]


@kernel
def _matched(
    known: np.ndarray, totals: np.ndarray, keys: np.ndarray, weights: np.ndarray, highest: int
) -> float:
    """Σ weight × the table's total for the same key."""
    shared = 0.0
    for n in range(len(keys)):
        if keys[n] <= highest:
            shared += weights[n] * totals[_slot(known, keys[n])]
    return shared
