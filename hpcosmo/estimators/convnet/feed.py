"""Bringing training batches to the device."""

import numpy as np
import torch
from torch import Tensor

from hpcosmo.dataset.subcubes import cut_subcubes
from hpcosmo.estimators.convnet.batches import Batches


class Feed:
    """The same batches by one of three routes.

    Each sub-cube is cut from a training cube, and then turned by one of the cube's symmetries.

    - "host": both are done in main memory.
    - "resident": the training cubes lie on the device, which does both.
    - "streamed": they do not fit there, so the host cuts and the device turns.
    """

    def __init__(
        self,
        batches: Batches,
        density: np.ndarray,
        labels: np.ndarray,
        device: torch.device,
        route: str,
    ) -> None:
        self._batches, self._density, self._device, self._route = batches, density, device, route
        self._labels = torch.tensor(labels[batches.cubes], dtype=torch.float32)
        if route == "resident":
            self._resident = torch.empty((len(batches.cubes), *density.shape[1:]), device=device)
            for row, cube in enumerate(batches.cubes):
                self._resident[row] = torch.tensor(density[cube])

    def load(self, step: int, share: range) -> tuple[Tensor, Tensor]:
        """Rows `share` of the batch at `step`: sub-cubes, and their labels."""
        rows, corners, turns = self._batches.plan(step, share)
        size, cubes = self._batches.size, self._batches.cubes[rows]
        if self._route == "resident":
            subcubes = cut_subcubes(self._resident, rows, corners, turns, size)
        elif self._route == "streamed":
            plain = self._upload(cut_subcubes(self._density, cubes, corners, 0 * turns, size))
            subcubes = cut_subcubes(plain, np.arange(len(rows)), 0 * corners, turns, size)
        else:
            subcubes = torch.from_numpy(cut_subcubes(self._density, cubes, corners, turns, size))
        return subcubes, self._labels[rows].to(self._device, non_blocking=True)

    def _upload(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        pinned = tensor.pin_memory() if self._device.type == "cuda" else tensor
        return pinned.to(self._device, non_blocking=True)
