"""Activation maximisation (the paper's §3.4.1): the inputs that most excite some units."""

import torch
from torch import Tensor

from hpcosmo.estimators.convnet.network import Network

_UNITS = 7
_STEPS = 30
_LARGEST_STEP = 0.4  # of the bound on the norm


def preferred_inputs(network: Network, size: int) -> Tensor:
    """By (unit, x, y, z): contrasts with an rms of 1, found by projected gradient ascent.

    The units are spread over the first dense layer.
    """
    seeded = torch.Generator().manual_seed(0)
    contrast = _bounded(torch.randn((_UNITS, size, size, size), generator=seeded))
    for step in range(_STEPS):
        contrast.requires_grad_()
        activations = network.first_dense_layer(network.density_of(contrast))
        units = torch.linspace(0, activations.shape[1] - 1, _UNITS).long()
        (slope,) = torch.autograd.grad(activations[range(_UNITS), units].sum(), contrast)
        length = _LARGEST_STEP * (1 - step / _STEPS)
        contrast = _bounded(contrast.detach() + length * _bounded(slope))
    return contrast


def _bounded(fields: Tensor) -> Tensor:
    return fields / fields.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-30)
