"""Large float32 matrix products."""

import torch
from torch import Tensor


def row_products(many: Tensor, few: Tensor) -> Tensor:
    """many @ few.T, for contiguous matrices.

    On CPUs this is a 1 × 1 convolution: torch's matrix library keeps to half-width vectors on
    AMD's processors, and its convolution library does not.
    """
    if not many.is_cpu:
        return many @ few.T
    image = many.view(1, len(many), 1, -1).permute(0, 3, 1, 2)  # channels last
    # Dilation changes nothing here, but keeps a single thread from falling back on the former.
    products = torch.conv2d(image, few[:, :, None, None], dilation=2)
    return products.permute(0, 2, 3, 1).reshape(len(many), -1)
