"""The particle-mesh force: CIC assignment, one FFT each way, and central differences."""

import numpy as np
from numba import float32, int32, uint32, uint64

from hpcosmo.compute.devices import HOST, Array, Device
from hpcosmo.compute.kernels import inline
from hpcosmo.compute.simd import mix_rows, prefetch
from hpcosmo.mesh.assignment import Canvas, deposit
from hpcosmo.mesh.fourier import grid_on
from hpcosmo.mesh.stencils import cell, entries, locate, wrapped

Row = tuple[float, float, float, float]


class MeshPotential:
    """Solves ∇²φ = δ on a mesh, in the form that `field_at` reads, with a table from `green`."""

    def __init__(self, box_size: float, green: np.ndarray, device: Device = HOST) -> None:
        self.box_size, self.green = box_size, device.put(green)
        self.grid = grid_on(device, 2 * (len(green) - 1))

    def solve(self, positions: Array, masses: np.ndarray | None = None) -> None:
        """Masses have a mean of 1."""
        grid = self.grid
        grid.clear()
        deposit([Canvas(grid.padded, "cic")], positions, self.box_size, masses)
        # Counts to δ, the FFT's normalisation, cells to Mpc/h, and the central difference's 1/2.
        grid.convolve(self.green, -self.box_size / grid.size / (2 * len(positions)))


@inline
def around(cells: float, mesh: int) -> tuple[tuple[int, int, int, int], float]:
    """The two nodes on each side of a coordinate, and its place between the middle ones."""
    node, t = locate(cells - float32(1), float32(mesh))
    nodes = node, wrapped(node + 1, mesh), wrapped(node + 2, mesh), wrapped(node + 3, mesh)
    return nodes, t


@inline
def tabulate_stencils(
    offsets: np.ndarray,
    fractions: np.ndarray,
    positions: np.ndarray,
    shape: tuple[int, ...],
    scale: float,
) -> None:
    """For a block of flat positions: flat offsets of 4 planes and 4 rows, and the 3 fractions."""
    mesh, row_length = int32(shape[1]), int32(shape[2])
    plane_length = uint32(mesh * row_length)
    for n in range(len(positions) // 3):
        i, fractions[cell(0, n)] = around(positions[uint64(3 * n)] * scale, mesh)
        j, fractions[cell(1, n)] = around(positions[uint64(3 * n + 1)] * scale, mesh)
        k, fractions[cell(2, n)] = around(positions[uint64(3 * n + 2)] * scale, mesh)
        for a in range(4):
            offsets[cell(a, n)] = uint64(uint32(i[a])) * plane_length + uint32(k[0])
            offsets[cell(4 + a, n)] = int32(j[a] * row_length)


@inline
def _square(x: tuple[int, ...], y: tuple[int, ...], a: int, b: int) -> tuple[int, int, int, int]:
    return x[a] + y[b], x[a] + y[b + 1], x[a + 1] + y[b], x[a + 1] + y[b + 1]


@inline
def prefetch_stencil(nodes: np.ndarray, offsets: np.ndarray, n: int) -> None:
    x, y = entries(offsets, 0, n), entries(offsets, 4, n)
    for a in range(4):
        for b in range(4):
            if 1 <= a <= 2 or 1 <= b <= 2:
                prefetch(nodes, x[a] + y[b] + 2)


@inline
def field_at(
    nodes: np.ndarray, offsets: np.ndarray, fractions: np.ndarray, n: int
) -> tuple[float, float, float]:
    """−∇φ in Mpc/h at particle n of a block; `nodes` is the solved grid, padded and flat."""
    x, y = entries(offsets, 0, n), entries(offsets, 4, n)
    weights = square_weights(fractions[cell(0, n)], fractions[cell(1, n)])
    return differences(
        mix_rows(nodes, _square(x, y, 1, 1), weights),
        mix_rows(nodes, _square(x, y, 0, 1), weights),
        mix_rows(nodes, _square(x, y, 2, 1), weights),
        mix_rows(nodes, _square(x, y, 1, 0), weights),
        mix_rows(nodes, _square(x, y, 1, 2), weights),
        fractions[cell(2, n)],
    )


@inline
def square_weights(tx: float, ty: float) -> Row:
    sx, sy = float32(1) - tx, float32(1) - ty
    return sx * sy, sx * ty, tx * sy, tx * ty


@inline
def differences(
    centre: Row, left: Row, right: Row, front: Row, back: Row, tz: float
) -> tuple[float, float, float]:
    """From the potential along z: under the particle, and one cell to either side in x and y."""
    sz = float32(1) - tz
    return (
        sz * (left[1] - right[1]) + tz * (left[2] - right[2]),
        sz * (front[1] - back[1]) + tz * (front[2] - back[2]),
        sz * (centre[0] - centre[2]) + tz * (centre[1] - centre[3]),
    )
