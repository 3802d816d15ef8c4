"""Batch normalisation over the batch of all ranks, on any device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

RankSum = Callable[[Tensor], Tensor]


class _SumOverRanks(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: Tensor, rank_sum: RankSum) -> Tensor:
        context.rank_sum = rank_sum
        return rank_sum(tensor)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.rank_sum(gradient.contiguous()), None


class SharedBatchNorm(nn.BatchNorm3d):
    """Gives the outputs, gradients and running statistics that one process would."""

    rank_sum: RankSum = staticmethod(torch.clone)
    fused = False  # whether torch's own kernels serve, as on a lone GPU
    running_mean: Tensor
    running_var: Tensor
    momentum: float

    def forward(self, x: Tensor) -> Tensor:
        if self.fused or not self.training:
            return super().forward(x)
        # Sums about the running mean, which all ranks share, lose less to rounding.
        centred = x - self.running_mean[:, None, None, None]
        voxels = (0, 2, 3, 4)
        count = torch.full_like(self.running_mean, x.numel() // self.num_features)
        moments = torch.stack([count, centred.sum(voxels), centred.square().sum(voxels)])
        scale, shift = self.coefficients(moments)
        return torch.addcmul(shift[:, None, None, None], centred, scale[:, None, None, None])

    def coefficients(self, moments: Tensor) -> tuple[Tensor, Tensor]:
        """The scale and shift for x − running_mean, from this rank's count, sum and squares of it.

        In training this moves the running statistics on.
        """
        if not self.training:
            return self.weight * torch.rsqrt(self.running_var + self.eps), self.bias
        count, total, squares = _SumOverRanks.apply(moments, self.rank_sum)
        mean = total / count
        variance = (squares / count - mean.square()).clamp(min=0)
        with torch.no_grad():
            self.running_mean += self.momentum * mean
            self.running_var.lerp_(variance * count / (count - 1).clamp(min=1), self.momentum)
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return scale, self.bias - mean * scale
