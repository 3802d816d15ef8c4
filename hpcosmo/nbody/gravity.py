"""The particle-mesh force: CIC assignment, one FFT each way, and central differences."""

import numpy as np
from numba import float32, uint64

from hpcosmo.mesh.assignment import deposit, locate
from hpcosmo.mesh.fourier import Grid, frequencies
from hpcosmo.parallel.kernels import inline, kernel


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
        deposit(grid.padded, positions, self.box_size, "cic")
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
def _stencil(cells: float, mesh: int, stride: int) -> tuple[tuple[int, int, int, int], float]:
    """Flat offsets of the two nodes on each side of a coordinate, and its place between them."""
    node, t = locate(cells, mesh)
    before = node - 1 if node > 0 else mesh - 1
    after = node + 1 if node + 1 < mesh else 0
    beyond = after + 1 if after + 1 < mesh else 0
    return (before * stride, node * stride, after * stride, beyond * stride), t


@inline
def _fall(nodes: np.ndarray, line: int, along: tuple[int, ...], t: float) -> float:
    """The drop in potential across two cells, interpolated along one line of nodes."""
    near = nodes[uint64(line + along[0])] - nodes[uint64(line + along[2])]
    far = nodes[uint64(line + along[1])] - nodes[uint64(line + along[3])]
    return near + t * (far - near)


@inline
def _component(
    nodes: np.ndarray,
    along: tuple[int, ...],
    t: float,
    first: tuple[int, ...],
    u: float,
    second: tuple[int, ...],
    v: float,
) -> float:
    low_low = _fall(nodes, first[1] + second[1], along, t)
    low_high = _fall(nodes, first[1] + second[2], along, t)
    high_low = _fall(nodes, first[2] + second[1], along, t)
    high_high = _fall(nodes, first[2] + second[2], along, t)
    low = low_low + v * (low_high - low_low)
    high = high_low + v * (high_high - high_low)
    return low + u * (high - low)


@inline
def field_at(
    nodes: np.ndarray, mesh: int, row_length: int, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """−∇φ in Mpc/h at a point given in cells; `nodes` is the solved grid, padded and flat."""
    i, tx = _stencil(x, mesh, mesh * row_length)
    j, ty = _stencil(y, mesh, row_length)
    k, tz = _stencil(z, mesh, 1)
    return (
        _component(nodes, i, tx, j, ty, k, tz),
        _component(nodes, j, ty, i, tx, k, tz),
        _component(nodes, k, tz, i, tx, j, ty),
    )
