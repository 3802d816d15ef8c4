"""Grids and painting on a GPU, with the weights of the host's kernels."""

from collections.abc import Callable

import numpy as np
import torch
from numba import cuda, float32, int32

from hpcosmo.compute.devices import Array, Device
from hpcosmo.compute.gpu import gpu_of
from hpcosmo.mesh.stencils import locate, node_weights, wrapped


class GpuGrid:
    """As `Grid`, but transformed whole by cuFFT, with the field and its modes apart."""

    def __init__(self, size: int, device: Device) -> None:
        self.size, self.device = size, device
        self.real = device.zeros((size,) * 3)
        self.modes: Array = None

    @property
    def padded(self) -> Array:
        return self.real

    def clear(self) -> None:
        self.real.zero_()

    def each_slab(self, work: Callable[[slice], None]) -> None:
        work(slice(None))

    def forward(self) -> None:
        self.modes = torch.fft.rfftn(self.real).contiguous()

    def become(self, modes_at: Callable[[slice], Array]) -> None:
        modes, self.real = modes_at(slice(None)), None
        self.real = torch.fft.irfftn(modes, (self.size,) * 3, norm="forward").contiguous()

    def convolve(self, octant: Array, scale: float) -> None:
        self.forward()
        modes, self.modes = self.modes, None
        gpu_of(modes).launch(filter_modes, modes.numel(), modes, octant, np.float32(scale))
        self.become(lambda _: modes)


def scatter(
    grid: Array, positions: Array, masses: Array | None, order: int, scale: float, shift: float
) -> None:
    """Add particles, whose positions are finite, and in cells once multiplied by `scale`."""
    gpu, frame = gpu_of(grid), (np.float32(scale), np.float32(shift + 1 - order / 2))
    weights = gpu.empty((0,)) if masses is None else masses
    gpu.launch(add_particles, len(positions), grid, positions, weights, tuple(range(order)), *frame)


def add_particles(
    grid: Array,
    positions: Array,
    masses: Array,
    stencil: tuple[int, ...],
    scale: float,
    offset: float,
) -> None:
    order, size = len(stencil), int32(grid.shape[0])
    for n in range(cuda.grid(1), len(positions), cuda.gridsize(1)):
        i, tx = locate(positions[n, 0] * scale + offset, float32(size))
        j, ty = locate(positions[n, 1] * scale + offset, float32(size))
        k, tz = locate(positions[n, 2] * scale + offset, float32(size))
        wx, wy, wz = node_weights(order, tx), node_weights(order, ty), node_weights(order, tz)
        mass = masses[n] if len(masses) else float32(1)
        for a in range(order):
            for b in range(order):
                for c in range(order):
                    node = wrapped(i + a, size), wrapped(j + b, size), wrapped(k + c, size)
                    cuda.atomic.add(grid, node, mass * wx[a] * wy[b] * wz[c])


def filter_modes(modes: Array, octant: Array, scale: float) -> None:
    size, depth = modes.shape[1], modes.shape[2]
    for n in range(cuda.grid(1), modes.size, cuda.gridsize(1)):
        row = n // depth
        x, y, z = row // size, row % size, n - row * depth
        modes[x, y, z] *= scale * octant[min(x, size - x), min(y, size - y), z]
