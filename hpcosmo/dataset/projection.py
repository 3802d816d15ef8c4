"""Cutting particles into sub-cubes, and projecting each on the cosine basis."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import uint64

from hpcosmo.compute.devices import HOST, Device, to_host
from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.sorting import group_by_key
from hpcosmo.compute.threads import in_ranges
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.mesh.slabs import Chunk
from hpcosmo.parallel.teams import Team
from hpcosmo.sets.cosine_basis import add_basis_sums, to_coefficients

_BATCH = 1 << 22  # particles sorted at a time


class Projection:
    """Each sub-cube is rescaled to the unit box. Sub-cubes are numbered with z running fastest."""

    def __init__(self, geometry: Geometry, device: Device = HOST) -> None:
        assert geometry.sets
        self._geometry, self._per_side, self._device = geometry, geometry.sets, device
        self._sums = device.zeros(geometry.coefficients_shape, np.float64)

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        """The same chunks, each projected as it goes by."""
        for positions, weights in chunks:
            for start in range(0, len(positions), _BATCH):
                rows = slice(start, start + _BATCH)
                self.add(positions[rows], None if weights is None else np.asarray(weights)[rows])
            yield positions, weights

    def add(self, positions: np.ndarray, weights: np.ndarray | None = None) -> None:
        count, per_side = len(positions), self._per_side
        scale = per_side / self._geometry.box_size
        if self._device.is_gpu:
            from hpcosmo.dataset.gpu import project

            project(self._sums, positions, weights, scale, per_side, self._geometry.radius)
            return
        keys, order = np.empty(count, np.int32), np.empty(count, np.int32)
        starts, points = np.empty(per_side**3 + 1, np.int64), np.empty((3, count), np.float32)
        in_ranges(lambda *rows: _find_sets(*rows, keys, positions, scale, per_side), count)
        group_by_key(starts, order, keys)
        in_ranges(lambda *rows: _rescale(*rows, points, order, positions, scale), count)
        sorted_weights = None if weights is None else weights[order]
        add_basis_sums(self._sums, points, starts, self._geometry.radius, sorted_weights)

    def coefficients(self, team: Team) -> np.ndarray:
        """By (sub-cube, function). Collective."""
        return to_coefficients(team.sum(to_host(self._sums)))


@kernel
def _find_sets(
    start: int, stop: int, keys: np.ndarray, positions: np.ndarray, scale: float, per_side: int
) -> None:
    for n in range(uint64(start), uint64(stop)):
        key = 0.0
        for axis in range(3):
            index = np.floor(positions[n, axis] * scale)
            key = key * per_side + (index - per_side * np.floor((index + 0.5) * (1 / per_side)))
        keys[n] = key if 0 <= key < per_side**3 else 0  # painting refuses such a particle


@kernel
def _rescale(
    start: int,
    stop: int,
    points: np.ndarray,
    order: np.ndarray,
    positions: np.ndarray,
    scale: float,
) -> None:
    for entry in range(uint64(start), uint64(stop)):
        for axis in range(3):
            place = positions[uint64(order[entry]), axis] * scale
            points[axis, entry] = place - np.floor(place)
