"""Assigning particle masses to a periodic grid."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.compute.devices import Array, on_gpu
from hpcosmo.core.chunks import pieces
from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.mesh.locality import localised
from hpcosmo.mesh.scatter import scatter
from hpcosmo.mesh.stencils import ORDERS

MAX_MESH = 16384
CHUNK = 1 << 22  # particles converted or read at a time

# Above this many particles a node on average, float32 sums would lose mass in the peaks.
_FLOAT32_LOAD = 8


class Canvas(NamedTuple):
    """A C-contiguous grid, and how particles are assigned to it.

    The mesh size is slab.shape[1]. The last axis may be padded, and the first may hold only the
    planes from `first_plane` on; mass that falls on other planes is left out.
    """

    slab: np.ndarray
    scheme: str
    shift: float = 0.0  # of the particles, in cells along each axis
    first_plane: int = 0


def paint(
    positions: ArrayLike,
    box_size: float,
    mesh: int,
    scheme: str = "cic",
    weights: ArrayLike | None = None,
) -> np.ndarray:
    """Assign particles' masses to a periodic cubic grid.

    - `positions`: shape (n, 3), in Mpc/h or any other unit of `box_size`. Those outside the box
      are wrapped into it.
    - `box_size`: the side of the box.
    - `mesh`: the nodes along a side. Node i lies at i × box_size / mesh.
    - `scheme`: "ngp", "cic", "tsc" or "pcs", which spread a particle over 1, 2, 3 or 4 nodes
      along each axis.
    - `weights`: shape (n,), the particles' masses in any unit. By default each is 1.

    Gives the mass at each node, by (x, y, z), which adds up to the particles' total. It is float32,
    or float64 when there are over 8 particles a node.
    """
    check_mesh(box_size, mesh, scheme)
    positions = np.asarray(positions)
    grid = np.zeros((mesh,) * 3, summing_type(positions.size // 3, mesh))
    deposit([Canvas(grid, scheme)], positions, box_size, weights)
    return grid


def check_mesh(box_size: float, mesh: int, scheme: str) -> None:
    require_positive("the box size", box_size)
    require_choice("assignment scheme", scheme.lower(), ORDERS)
    if not 1 <= operator.index(mesh) <= MAX_MESH:
        raise UserError(f"the mesh must have 1 to {MAX_MESH} cells a side, not {mesh}")


def check_particles(positions: np.ndarray, weights: ArrayLike | None) -> None:
    if positions.ndim != 2 or positions.shape[1] != 3 or positions.dtype.kind not in "fiu":
        raise UserError(
            f"positions must be real numbers of shape (n, 3), not {positions.dtype} "
            f"of shape {positions.shape}"
        )
    if weights is not None and np.shape(weights) != (len(positions),):
        raise UserError(f"weights must have shape ({len(positions)},), not {np.shape(weights)}")


def summing_type(particles: int, mesh: int) -> type[np.floating]:
    return np.float64 if particles > _FLOAT32_LOAD * mesh**3 else np.float32


def grid_bytes(particles: int, mesh: int) -> int:
    """Memory for one float32 grid, and for its float64 sums if it needs them."""
    return mesh**3 * (12 if summing_type(particles, mesh) is np.float64 else 4)


def deposit(
    canvases: Sequence[Canvas],
    positions: np.ndarray,
    box_size: float,
    weights: ArrayLike | None = None,
) -> None:
    """Add the particles to every canvas."""
    if on_gpu(canvases[0].slab):
        _deposit_on_gpu(canvases, positions, box_size, weights)
        return
    check_particles(positions, weights)
    masses = np.empty(0) if weights is None else np.asarray(weights)
    precision = np.float32 if positions.dtype.itemsize <= 4 else np.float64
    in_place = positions.flags.c_contiguous and positions.dtype == precision and weights is None
    step = max(len(positions), 1) if in_place else CHUNK
    finest = max(canvas.slab.shape[1] for canvas in canvases)
    for rows in pieces(len(positions), step):
        chunk = _kernel_view(positions[rows], precision), _kernel_view(masses[rows], np.float64)
        for batch in localised(*chunk, box_size, finest):
            for slab, scheme, shift, first_plane in canvases:
                if len(slab):
                    scale = slab.shape[1] / box_size
                    scatter(slab, first_plane, *batch, ORDERS[scheme.lower()], scale, shift)


def _deposit_on_gpu(
    canvases: Sequence[Canvas], positions: Array, box_size: float, weights: ArrayLike | None
) -> None:
    from hpcosmo.compute.gpu import gpu_of
    from hpcosmo.mesh import gpu

    put = gpu_of(canvases[0].slab).put
    points, masses = put(positions).float(), None if weights is None else put(weights).float()
    for grid, scheme, shift, _ in canvases:
        gpu.scatter(grid, points, masses, ORDERS[scheme.lower()], len(grid) / box_size, shift)


def _kernel_view(array: np.ndarray, dtype: type[np.floating]) -> np.ndarray:
    """Flat and read-only, so that one compiled kernel serves every kind of array."""
    view = np.ascontiguousarray(array, dtype).reshape(-1)
    view.flags.writeable = False
    return view
