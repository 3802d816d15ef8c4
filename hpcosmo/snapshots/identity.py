"""Telling whether two inputs are the same one, and whether an input has changed."""

from collections.abc import Iterable, Iterator

import numpy as np

from hpcosmo.core.digests import digest
from hpcosmo.snapshots.contents import Block, Contents, ReadyGrids

_WINDOWS = 64  # evenly spread samples of the particles
_WINDOW_ROWS = 1 << 14
_SAMPLED_CELLS = 1 << 22  # of a grid


def digest_of(contents: Contents, grid_index: int | None = None) -> str:
    """Of the header's facts, the counts and the data; large data are sampled."""
    stated = {
        name: float(value)
        for name, value in sorted(contents.parameters.items())
        if name not in contents.given
    }
    counts = [(block.particle_type, block.count) for block in contents.blocks]
    grids = contents.grids
    sample = _grid_sample(grids, grid_index) if grids else _particle_sample(contents.blocks)
    data = [digest(np.asarray(values, "<f8")) for values in sample]
    return digest(stated, float(contents.box_size or 0), counts, data)


def stamp_of(contents: Contents) -> str:
    """Changes whenever one of the files is written or replaced."""
    states = [path.stat() for path in (*contents.files, *contents.inner_files) if path.is_file()]
    return digest([(state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states])


def _particle_sample(blocks: list[Block]) -> Iterator[np.ndarray]:
    total, first = sum(block.count for block in blocks), 0
    windows = [(0, total)]
    if total > _WINDOWS * _WINDOW_ROWS:
        starts = np.linspace(0, total - _WINDOW_ROWS, _WINDOWS, dtype=np.int64).tolist()
        windows = [(start, start + _WINDOW_ROWS) for start in starts]
    for block in blocks:
        for start, stop in windows:
            rows = slice(max(start - first, 0), min(stop - first, block.count))
            if rows.start < rows.stop:
                yield block.positions(rows)
                yield block.masses(rows) if callable(block.masses) else np.array(block.masses)
                if block.velocities:
                    yield block.velocities(rows)
        first += block.count


def _grid_sample(grids: ReadyGrids, index: int | None) -> Iterator[np.ndarray]:
    indices: Iterable[int] = range(grids.count) if index is None else [index]
    cells = grids.size**3 * (grids.count if index is None else 1)
    stride = -(-cells // _SAMPLED_CELLS)
    firsts = range(0, grids.size, stride)
    slabs = [slice(first, first + 1) for first in firsts] if stride > 1 else [slice(0, grids.size)]
    for one in indices:
        for planes in slabs:
            yield grids.planes(one, planes)
