"""Bringing shuffled particles into an order in which painting stays in the cache."""

from collections.abc import Iterator

import numpy as np
from numba import float32, uint16, uint64

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.simd import prefetch
from hpcosmo.compute.sorting import find_first_places, next_place
from hpcosmo.compute.threads import even_ranges, for_each, in_ranges, thread_count
from hpcosmo.mesh.stencils import MAX_CELLS_AWAY, locate

Particles = tuple[np.ndarray, np.ndarray]  # flat positions, and masses or an empty array

_CACHED_NODES = 1 << 21  # a grid up to this size is painted as fast in any order
_TILE_NODES = 1 << 16
_TILE_PLANES = 8  # planes a power of two apart compete for the same cache lines
_MOST_TILES = 1 << 12
_LEAST_BATCH = 1 << 22
_SAMPLED_PAIRS = 512


def localised(
    positions: np.ndarray, masses: np.ndarray, box_size: float, mesh: int
) -> Iterator[Particles]:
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
    tiling = np.array([1 / box_size, along_x, along_y], np.float32)
    for batch in batches:
        first, last, size = batch.start, batch.stop, len(batch)
        given = positions[3 * first : 3 * last], masses[first:last]
        result = sorted_positions[: 3 * size], sorted_masses[:size]
        _sort_by_tile(result, given, tiles[:size], tiling)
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


def _sort_by_tile(
    result: Particles, given: Particles, tiles: np.ndarray, tiling: np.ndarray
) -> None:
    """`tiles` is scratch space. `tiling` is 1 / box size, and the tiles along x and along y."""
    positions, _ = given
    in_ranges(lambda start, stop: _find_tiles(tiles, start, stop, positions, tiling), len(tiles))
    shares = even_ranges(len(tiles), thread_count())
    places = np.empty((len(shares), int(tiling[1] * tiling[2])), np.int64)
    find_first_places(places, [tiles[share.start : share.stop] for share in shares])
    for_each(
        lambda n: _move(result, given, tiles, places[n], shares[n].start, shares[n].stop),
        len(shares),
    )


@kernel
def _find_tiles(
    tiles: np.ndarray, start: int, stop: int, positions: np.ndarray, tiling: np.ndarray
) -> None:
    per_box, along_x, along_y = tiling[0], tiling[1], tiling[2]
    own, values, limit = tiles[start:stop], positions[3 * start : 3 * stop], float32(MAX_CELLS_AWAY)
    for n in range(len(own)):
        x = float32(values[uint64(3 * n)]) * (per_box * along_x)
        y = float32(values[uint64(3 * n + 1)]) * (per_box * along_y)
        z = float32(values[uint64(3 * n + 2)]) * per_box
        # Bad values go to tile 0, and painting refuses them.
        sound = abs(x) + abs(y) + abs(z) < limit
        tile = locate(x, along_x)[0] * uint16(along_y) + locate(y, along_y)[0]
        own[n] = tile if sound else 0


@kernel
def _move(
    result: Particles,
    given: Particles,
    tiles: np.ndarray,
    places: np.ndarray,
    start: int,
    stop: int,
) -> None:
    (sorted_positions, sorted_masses), (positions, masses) = result, given
    for n in range(start, stop):
        place = next_place(places, tiles[uint64(n)])
        prefetch(sorted_positions, 3 * place + 24)
        for axis in range(3):
            sorted_positions[uint64(3 * place + axis)] = positions[uint64(3 * n + axis)]
        if len(masses):
            sorted_masses[uint64(place)] = masses[uint64(n)]
