"""Running a network over a whole cube."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from hpcosmo.compute.devices import Array
from hpcosmo.dataset.subcubes import cut_subcubes, tile_corners

_VOXELS_PER_BATCH = 1 << 21


@torch.no_grad()
def outputs_by_tile(
    network: Callable[[Tensor], Tensor], density: Array, size: int, symmetries: Sequence[int]
) -> np.ndarray:
    """The outputs by (tile, symmetry, output) of a network that is on the density's device."""
    tiles = tile_corners(len(density), size)
    corners, turns = np.repeat(tiles, len(symmetries), axis=0), np.tile(symmetries, len(tiles))
    step = max(1, _VOXELS_PER_BATCH // size**3)
    outputs = []
    for start in range(0, len(turns), step):
        rows = slice(start, start + step)
        subcubes = cut_subcubes(
            density[None], np.zeros_like(turns[rows]), corners[rows], turns[rows], size
        )
        outputs.append(network(torch.as_tensor(subcubes)))
    return torch.cat(outputs).cpu().double().numpy().reshape(len(tiles), len(symmetries), -1)
