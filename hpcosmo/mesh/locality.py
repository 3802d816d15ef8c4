"""Bringing shuffled particles into an order in which painting stays in the cache."""

from collections.abc import Iterator

import numpy as np
from numba import float32, uint16, uint64

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.simd import prefetch
from hpcosmo.compute.threads import even_ranges, for_each, thread_count
from hpcosmo.mesh.stencils import MAX_CELLS_AWAY, locate

_CACHED_NODES = 1 << 21  # a grid up to this size is painted as fast in any order
_TILE_NODES = 1 << 16
_TILE_PLANES = 8  # planes a power of two apart compete for the same cache lines
_MOST_TILES = 1 << 12
_LEAST_BATCH = 1 << 22
_SAMPLED_PAIRS = 512


def localised(
    positions: np.ndarray, masses: np.ndarray, box_size: float, mesh: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield flat positions and masses as they are, or if shuffled in batches sorted by tile.

    A batch is overwritten by the next. It holds a particle for every four nodes, so it takes less
    memory than the grid, and sweeping the grid once for it is cheap.
    """
    count = len(positions) // 3
    if mesh**3 <= _CACHED_NODES or count < _TILE_NODES or not _is_shuffled(positions, box_size):
        yield positions, masses
        return
    along_x = min(-(-mesh // _TILE_PLANES), _MOST_TILES)
    along_y = max(1, min(mesh**3 // _TILE_NODES, _MOST_TILES) // along_x)
    batches = even_ranges(count, -(-count // max(_LEAST_BATCH, mesh**3 // 4)))
    room = max(map(len, batches))
    tiles = np.empty(room, np.uint16)
    sorted_positions = np.empty(3 * room, positions.dtype)
    sorted_masses = np.empty(room if len(masses) else 0)
    for batch in batches:
        first, last, size = batch.start, batch.stop, len(batch)
        result = sorted_positions[: 3 * size], sorted_masses[:size]
        given = positions[3 * first : 3 * last], masses[first:last]
        _sort(*result, *given, tiles[:size], box_size, along_x, along_y)
        for array in result:
            array.flags.writeable = False  # like `positions`, for the same compiled kernels
        yield result


def _is_shuffled(positions: np.ndarray, box_size: float) -> bool:
    """Whether neighbours in the array are usually far apart in the box."""
    points = positions.reshape(-1, 3)
    sample = np.random.default_rng(0).integers(len(points) - 1, size=_SAMPLED_PAIRS)
    with np.errstate(invalid="ignore"):
        steps = (points[sample + 1] - points[sample]) / box_size
        return bool(np.median(np.abs(steps - steps.round()).max(axis=1)) > 0.2)


def _sort(
    sorted_positions: np.ndarray,
    sorted_masses: np.ndarray,
    positions: np.ndarray,
    masses: np.ndarray,
    tiles: np.ndarray,
    box_size: float,
    along_x: int,
    along_y: int,
) -> None:
    """A stable counting sort, so the order does not depend on the threads."""
    shares = [(part.start, part.stop) for part in even_ranges(len(tiles), thread_count())]
    counts = np.zeros((len(shares), along_x * along_y), np.int64)
    layout = np.array([1 / box_size, along_x, along_y], np.float32)
    for_each(lambda n: _count(counts[n], tiles, *shares[n], positions, *layout), len(shares))
    places = np.ascontiguousarray((counts.T.cumsum().reshape(-1, len(shares)) - counts.T).T)
    arrays = sorted_positions, sorted_masses, positions, masses, tiles
    for_each(lambda n: _move(places[n], *shares[n], *arrays), len(shares))


@kernel
def _count(
    counts: np.ndarray,
    tiles: np.ndarray,
    start: int,
    stop: int,
    positions: np.ndarray,
    per_box: float,
    along_x: float,
    along_y: float,
) -> None:
    own, values, limit = tiles[start:stop], positions[3 * start : 3 * stop], float32(MAX_CELLS_AWAY)
    for n in range(len(own)):
        x = float32(values[uint64(3 * n)]) * (per_box * along_x)
        y = float32(values[uint64(3 * n + 1)]) * (per_box * along_y)
        z = float32(values[uint64(3 * n + 2)]) * per_box
        # Bad values go to tile 0, and painting refuses them.
        sound = abs(x) + abs(y) + abs(z) < limit
        tile = locate(x, along_x)[0] * uint16(along_y) + locate(y, along_y)[0]
        own[n] = tile if sound else 0
    for tile in own:
        counts[tile] += 1


@kernel
def _move(
    places: np.ndarray,
    start: int,
    stop: int,
    sorted_positions: np.ndarray,
    sorted_masses: np.ndarray,
    positions: np.ndarray,
    masses: np.ndarray,
    tiles: np.ndarray,
) -> None:
    for n in range(start, stop):
        tile = tiles[uint64(n)]
        place = places[tile]
        places[tile] = place + 1
        prefetch(sorted_positions, 3 * place + 24)
        for axis in range(3):
            sorted_positions[uint64(3 * place + axis)] = positions[uint64(3 * n + axis)]
        if len(masses):
            sorted_masses[uint64(place)] = masses[uint64(n)]
