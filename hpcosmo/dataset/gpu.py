"""The cosine projection of sub-cubes on a GPU: one matrix product for each."""

import numpy as np
import torch

from hpcosmo.compute.devices import Array
from hpcosmo.compute.gpu import gpu_of
from hpcosmo.sets.cosine_basis import basis_indices, basis_norms


def project(
    sums: Array,
    positions: Array,
    weights: np.ndarray | None,
    scale: float,
    per_side: int,
    radius: float,
) -> None:
    """Add to `sums`. Positions are in sub-cubes once multiplied by `scale`."""
    put, indices = gpu_of(sums).put, basis_indices(3, radius)
    places = put(positions).double() * scale
    corners = places.floor()
    keys = (corners.long() % per_side * put(per_side ** np.arange(2, -1, -1))).sum(dim=1)
    order, counts = keys.argsort(), keys.bincount(minlength=len(sums)).tolist()
    frequencies = put(np.pi * np.arange(indices.max() + 1, dtype=np.float32))
    cosines = torch.cos((places - corners).float()[order, :, None] * frequencies)
    if weights is not None:
        cosines[:, 2] *= put(weights).float()[order, None]
    wanted = put(np.ravel_multi_index(tuple(indices.T), (len(frequencies),) * 3))
    products = [
        ((part[:, 0, :, None] * part[:, 1, None]).flatten(1).T @ part[:, 2]).take(wanted)
        for part in cosines.split(counts)
    ]
    sums += torch.stack(products) * put(basis_norms(indices))
