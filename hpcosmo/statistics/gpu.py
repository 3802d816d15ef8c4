"""The spectrum's shell sums on a GPU, with the host's own arithmetic."""

import numpy as np
from numba import cuda

from hpcosmo.compute.devices import Array
from hpcosmo.compute.gpu import gpu_of
from hpcosmo.mesh.gpu import GpuGrid
from hpcosmo.statistics.mode_sums import add_row_power


def shell_sums(grids: list[GpuGrid], *tables: np.ndarray) -> np.ndarray:
    """By (y index, shell). The tables are the last arguments of `add_row_power`."""
    gpu, size = gpu_of(grids[0].real), grids[0].size
    for grid in grids:
        grid.forward()
    sums = gpu.zeros((size, size, size // 2), np.float64)
    gpu.launch(sum_rows, size**2, sums, grids[0].modes, grids[-1].modes, *map(gpu.put, tables))
    return sums.sum(dim=0).cpu().numpy()


def sum_rows(
    sums: Array, first: Array, second: Array, n: Array, phase: Array, correction: Array
) -> None:
    size = len(n)
    for row in range(cuda.grid(1), size * size, cuda.gridsize(1)):
        x, y = row // size, row % size
        add_row_power(sums[x, y], first[x, y], second[x, y], x, y, n, phase, correction)
