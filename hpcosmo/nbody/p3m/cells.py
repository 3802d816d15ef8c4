"""Cell lists: particles sorted into columns along z, and by height within each column."""

import numpy as np
from numba import uint64

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.sorting import group_by_key
from hpcosmo.compute.threads import in_ranges

PADDING = 16  # entries after the last particle, so that whole vectors can be loaded
_LAYERS_PER_REACH = 4


class CellList:
    """All neighbours within `reach` of a particle lie in the nine columns around it.

    `sorted` is (x, y, z, mass) by particle, in units of the reach; `order` gives each entry's
    particle, and `starts` each cell's first entry, by (column, layer).
    """

    def __init__(self, count: int, box_size: float, reach: float) -> None:
        self.side = box_size / reach
        self.columns = max(1, int(min(self.side, count ** (1 / 3))))
        self.layers = _LAYERS_PER_REACH * self.columns
        self.starts = np.empty(self.columns**2 * self.layers + 1, np.int64)
        self.order = np.empty(count, np.int64)
        self.sorted = np.zeros((4, count + PADDING), np.float32)
        self._cells = np.empty(count, np.int64)
        self._box_size, self._reach = box_size, reach

    def fill(self, positions: np.ndarray, masses: np.ndarray | None = None) -> None:
        """Positions lie inside the box. The sort is stable, so threads change nothing."""
        count, shape = len(positions), np.array([self.columns, self.columns, self.layers])
        in_ranges(
            lambda *rows: _locate(*rows, self._cells, positions, self._box_size, shape), count
        )
        group_by_key(self.starts, self.order, self._cells)
        in_ranges(
            lambda *rows: _copy(*rows, self.sorted, self.order, positions, self._reach), count
        )
        self.sorted[3, :count] = 1 if masses is None else masses[self.order]


@inline
def neighbours(
    starts: np.ndarray, columns: int, side: float, column: int, low: float, high: float, which: int
) -> tuple[int, int, tuple[float, float, float]]:
    """One of 27 runs of entries near heights low to high in a column, and its periodic shift."""
    layers = _LAYERS_PER_REACH * columns
    x, y = column // columns + which // 9 - 1, column % columns + which // 3 % 3 - 1
    wraps = (x >= columns) - (x < 0), (y >= columns) - (y < 0), which % 3 - 1
    bottom = max(0, int(np.floor((low - 1) * (layers / side))) - wraps[2] * layers)
    top = min(layers, int(np.floor((high + 1) * (layers / side))) + 1 - wraps[2] * layers)
    base = ((x - wraps[0] * columns) * columns + y - wraps[1] * columns) * layers
    shift = wraps[0] * side, wraps[1] * side, wraps[2] * side
    if bottom >= top:
        return 0, 0, shift
    return starts[base + bottom], starts[base + top], shift


@kernel
def _locate(
    start: int, stop: int, cells: np.ndarray, positions: np.ndarray, box: float, shape: np.ndarray
) -> None:
    scale = shape / box
    for n in range(start, stop):
        cell = 0
        for axis in range(3):
            index = int(positions[uint64(n), axis] * scale[axis])
            cell = cell * shape[axis] + max(0, min(index, shape[axis] - 1))
        cells[uint64(n)] = cell


@kernel
def _copy(
    start: int, stop: int, rows: np.ndarray, order: np.ndarray, positions: np.ndarray, reach: float
) -> None:
    scale = 1 / reach
    for entry in range(start, stop):
        for axis in range(3):
            rows[axis, uint64(entry)] = positions[uint64(order[uint64(entry)]), axis] * scale
