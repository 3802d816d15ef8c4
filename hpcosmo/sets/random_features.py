"""Random Fourier features of the Gaussian kernel (Rahimi & Recht 2007)."""

import numpy as np
import torch

from hpcosmo.compute.threads import for_each
from hpcosmo.core.chunks import pieces
from hpcosmo.sets.products import row_products

_FEATURES_PER_STREAM = 250


class RandomFeatures:
    """z(a) · z(b) ≈ exp(−‖a − b‖² / 2δ²), for a bandwidth δ that is given with each use.

    Models store only the seed: numpy has frozen RandomState's streams for all its versions.
    """

    def __init__(self, inputs: int, count: int, seed: int, device: str = "cpu") -> None:
        frequencies, phases = np.empty((count, inputs), np.float32), np.empty(count, np.float32)
        streams = pieces(count, _FEATURES_PER_STREAM)

        def draw(stream: int) -> None:
            rows = streams[stream]
            rng = np.random.RandomState([seed % 2**32, stream])
            phases[rows] = rng.uniform(0, 2 * np.pi, _FEATURES_PER_STREAM)[: len(phases[rows])]
            frequencies[rows] = rng.standard_normal(frequencies[rows].shape)

        for_each(draw, len(streams))
        self.count, self.device = count, device
        self._frequencies = torch.from_numpy(frequencies).to(device)
        self._phases = torch.from_numpy(phases).to(device)

    def __call__(
        self, rows: np.ndarray, bandwidth: float, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Zᵀ, by (feature, row)."""
        inputs = torch.as_tensor(rows / bandwidth, dtype=torch.float32, device=self.device)
        angles = row_products(self._frequencies, inputs.contiguous()).add_(self._phases[:, None])
        return torch.mul(angles.cos_(), (2 / self.count) ** 0.5, out=angles if out is None else out)
