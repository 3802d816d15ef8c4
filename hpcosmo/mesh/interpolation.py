"""Reading a grid that a team holds in slabs, at the particles' positions."""

import numpy as np

from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.threads import in_ranges
from hpcosmo.mesh.fourier import Grid
from hpcosmo.mesh.slabs import Chunk, send
from hpcosmo.mesh.stencils import locate, wrapped
from hpcosmo.parallel.teams import Team


class Interpolator:
    """Trilinear (cloud-in-cell) interpolation. Making one is collective."""

    def __init__(self, grid: Grid, box_size: float, team: Team) -> None:
        self._slab, self._team, self._scale = grid.padded, team, grid.size / box_size
        self._first_plane = team.share(grid.size).start
        self._owners = np.repeat(np.arange(team.size), list(map(len, team.shares(grid.size))))
        # Each slab's first plane goes to the owner of the plane before it.
        first, counts = self._slab[:1].reshape(-1), np.zeros(team.size, np.int64)
        counts[self._owners[self._first_plane - 1]] = len(first)
        self._next_plane = team.exchange(first, counts).reshape(-1, self._slab.shape[2])

    def own(self, chunk: Chunk) -> Chunk:
        """Of all the ranks' chunks, the particles that lie in this rank's slab. Collective."""
        if self._team.size == 1:
            return chunk
        positions, weights = chunk
        planes = np.floor(positions[:, 0].astype(float) * self._scale).astype(np.int64)
        ranks = self._owners.take(planes, mode="wrap")
        counts = np.bincount(ranks, minlength=self._team.size)
        return send(positions, weights, np.argsort(ranks, kind="stable"), counts, self._team)

    def at(self, positions: np.ndarray) -> np.ndarray:
        """The grid's values at finite positions that `own` gave."""
        points = np.ascontiguousarray(positions, np.result_type(np.float32, positions)).view()
        points.flags.writeable = False  # one compiled kernel for both kinds
        values = np.empty(len(points))
        grid = self._slab, self._next_plane, self._first_plane, self._scale
        in_ranges(lambda i, j: _interpolate(values[i:j], points[i:j], *grid), len(points))
        return values


@kernel
def _interpolate(
    values: np.ndarray,
    positions: np.ndarray,
    slab: np.ndarray,
    next_plane: np.ndarray,
    first_plane: int,
    scale: float,
) -> None:
    """Each row of the grid must repeat its first value after its end."""
    size = slab.shape[1]
    for n in range(len(values)):
        i, tx = locate(positions[n, 0] * scale, float(size))
        j, ty = locate(positions[n, 1] * scale, float(size))
        k, tz = locate(positions[n, 2] * scale, float(size))
        total = 0.0
        for a in range(2):
            plane = i - first_plane + a
            for b in range(2):
                row = wrapped(j + b, size)
                if plane < len(slab):
                    low, high = slab[plane, row, k], slab[plane, row, k + 1]
                else:
                    low, high = next_plane[row, k], next_plane[row, k + 1]
                total += (tx if a else 1 - tx) * (ty if b else 1 - ty) * (low + tz * (high - low))
        values[n] = total
