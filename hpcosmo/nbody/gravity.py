"""The particle-mesh force: CIC assignment, one FFT each way, and central differences."""

import numpy as np
from numba import float32, int32, uint32, uint64

from hpcosmo.mesh.assignment import Canvas, deposit
from hpcosmo.mesh.fourier import Grid, frequencies
from hpcosmo.mesh.stencils import cell, entries, locate, wrapped
from hpcosmo.parallel.kernels import inline, kernel
from hpcosmo.parallel.vectors import mix_rows, prefetch


class MeshPotential:
    """Solves ∇²φ = δ on a mesh, in the form that `field_at` reads."""

    def __init__(self, box_size: float, mesh: int) -> None:
        self.box_size = box_size
        self.grid = Grid(mesh)
        fraction = frequencies(mesh) / mesh
        self._laplacian = ((2 * np.sin(np.pi * fraction)) ** 2).astype(np.float32)
        self._sharpening = (np.sinc(fraction) ** -2).astype(np.float32)  # undoes one CIC window

    def solve(self, positions: np.ndarray) -> None:
        grid = self.grid
        grid.clear()
        deposit([Canvas(grid.padded, "cic")], positions, self.box_size)
        grid.forward_planes()
        # Counts to δ, the FFT's normalisation, cells to Mpc/h, and the central difference's 1/2.
        scale = self.box_size / grid.size / (2 * len(positions))
        grid.backward(
            lambda y: _apply_green(grid.sheet(y), y, self._laplacian, self._sharpening, scale)
        )


@kernel
def _apply_green(
    sheet: np.ndarray, y: int, laplacian: np.ndarray, sharpening: np.ndarray, scale: float
) -> np.ndarray:
    for x in range(sheet.shape[0]):
        across = laplacian[x] + laplacian[y]
        row_scale = float32(-scale) * sharpening[x] * sharpening[y]
        row = sheet[x]
        for z in range(len(row)):
            squared_k = across + laplacian[z]
            green = row_scale * sharpening[z] / squared_k if squared_k > 0 else float32(0)
            row[z] = np.complex64(complex(row[z].real * green, row[z].imag * green))
    return sheet


@inline
def _around(cells: float, mesh: int) -> tuple[tuple[int, int, int, int], float]:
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
        i, fractions[cell(0, n)] = _around(positions[uint64(3 * n)] * scale, mesh)
        j, fractions[cell(1, n)] = _around(positions[uint64(3 * n + 1)] * scale, mesh)
        k, fractions[cell(2, n)] = _around(positions[uint64(3 * n + 2)] * scale, mesh)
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
    tx, ty, tz = fractions[cell(0, n)], fractions[cell(1, n)], fractions[cell(2, n)]
    sx, sy, sz = float32(1) - tx, float32(1) - ty, float32(1) - tz
    weights = sx * sy, sx * ty, tx * sy, tx * ty
    # The potential along z: under the particle, and one cell to either side in x and in y.
    centre = mix_rows(nodes, _square(x, y, 1, 1), weights)
    left = mix_rows(nodes, _square(x, y, 0, 1), weights)
    right = mix_rows(nodes, _square(x, y, 2, 1), weights)
    front = mix_rows(nodes, _square(x, y, 1, 0), weights)
    back = mix_rows(nodes, _square(x, y, 1, 2), weights)
    return (
        sz * (left[1] - right[1]) + tz * (left[2] - right[2]),
        sz * (front[1] - back[1]) + tz * (front[2] - back[2]),
        sz * (centre[0] - centre[2]) + tz * (centre[1] - centre[3]),
    )
