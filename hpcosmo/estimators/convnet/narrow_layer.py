"""Convolution, batch normalisation, leaky ReLU and 2³ average pooling, as one layer."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hpcosmo.compute.threads import for_each, in_ranges
from hpcosmo.estimators.convnet import narrow_kernels as kernels
from hpcosmo.estimators.convnet.normalisation import SharedBatchNorm


class NarrowLayer(nn.Module):
    """On the CPU it runs `narrow_kernels`, which compute the same as torch's layers."""

    def __init__(self, inputs: int, channels: int, kernel: int, leak: float) -> None:
        super().__init__()
        self.convolution = nn.Conv3d(inputs, channels, kernel, bias=False)
        self.norm = SharedBatchNorm(channels)
        self.leak = leak

    def stock_forward(self, x: Tensor) -> Tensor:
        normalised = self.norm(self.convolution(x))
        return nn.functional.avg_pool3d(nn.functional.leaky_relu(normalised, self.leak), 2)

    def forward(self, x: Tensor) -> Tensor:
        # Gradients pass to the convolution by way of the batch's moments, so only in training.
        in_float32 = x.is_cpu and not torch.is_autocast_enabled("cpu")
        if not in_float32 or (torch.is_grad_enabled() and not self.training):
            return self.stock_forward(x)
        work = _Pass(x, self.convolution.weight, -self.norm.running_mean, self.leak)
        moments = _Convolve.apply(x, self.convolution.weight, work)
        return _ActivateAndPool.apply(*self.norm.coefficients(moments), work)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


def _whole(count: int, unit: int) -> int:
    return -(-count // unit) * unit


class _Pass:
    """One batch's way forward and back. Threads share out its samples."""

    def __init__(self, x: Tensor, weight: Tensor, bias: Tensor, leak: float) -> None:
        self.x, self.weight, self.bias = _array(x), _array(weight), _array(bias)
        self.leak, self.size, kernel = np.float32(leak), x.shape[-1], weight.shape[-1]
        self.out = self.size - kernel + 1
        self.taps = np.indices((kernel,) * 3).reshape(3, -1).T @ self.size ** np.arange(3)[::-1]
        self.offsets = (np.arange(x.shape[1])[:, None] * self.size**3 + self.taps).ravel()
        row, column = np.divmod(np.arange(_whole(self.out * self.size, kernels.WIDE)), self.size)
        self.valid = ((row < self.out) & (column < self.out)).astype(np.float32)
        self.outputs = np.empty((len(x), self.out, len(weight), len(self.valid)), np.float32)

    def _source(self, sample: int) -> np.ndarray:
        """A sample, flat, with room for the vectors that run past its end."""
        slack = np.zeros(self.size**2 + kernels.WIDE, np.float32)
        return np.concatenate([self.x[sample].ravel(), slack])

    def convolve(self) -> np.ndarray:
        """Each channel's count, sum and sum of squares."""
        moments = np.zeros((len(self.x), 3, len(self.weight)))
        moments[:, 0] = self.out**3
        shared = self.offsets, self.weight.reshape(len(self.weight), -1), self.bias, self.valid

        def run(n: int) -> None:
            kernels.convolve(self.outputs[n], moments[n, 1:], self._source(n), *shared, self.size)

        for_each(run, len(self.x))
        return moments.sum(axis=0).astype(np.float32)

    def activate_and_pool(self, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
        self.affine = scale, shift, self.leak
        pooled = np.empty((len(self.x), len(scale), *(self.out // 2,) * 3), np.float32)

        def run(n: int) -> None:
            kernels.activate_and_pool(pooled[n], self.outputs[n], *self.affine, self.size)

        for_each(run, len(self.x))
        return pooled

    def affine_gradients(self, gradient: np.ndarray) -> np.ndarray:
        self.gradient = gradient
        sums = np.zeros((len(self.x), 2, len(self.weight)))

        def run(n: int) -> None:
            kernels.affine_gradients(sums[n], gradient[n], self.outputs[n], *self.affine, self.size)

        for_each(run, len(self.x))
        return sums.sum(axis=0).astype(np.float32)

    def gradients(self, by_moment: np.ndarray, of_input: bool) -> tuple[np.ndarray, np.ndarray]:
        """Of the input, if asked for, and of the weights."""
        (samples, inputs, *_), channels, size = self.x.shape, len(self.weight), self.size
        margin, flat = _whole(self.taps[-1], kernels.WIDE), _whole(size**3, kernels.WIDE)
        stride = margin + flat + 16  # not a power of two, whose rows would share cache lines
        offsets = np.resize(self.offsets, _whole(len(self.offsets), kernels.TAP_GROUP))
        back_offsets = (np.arange(channels)[:, None] * stride - self.taps).ravel()
        transposed = np.ascontiguousarray(self.weight.swapaxes(0, 1)).reshape(inputs, -1)
        by_weight = np.empty((samples, channels, len(offsets)), np.float32)
        by_input = np.empty((samples, inputs, flat * of_input), np.float32)

        def run(start: int, stop: int) -> None:
            by_output = np.zeros((channels, stride), np.float32), margin
            for n in range(start, stop):
                given = self.gradient[n], by_moment, self.outputs[n], *self.affine, self.valid
                kernels.output_gradients(*by_output, *given, size)
                source, length = self._source(n), self.out * size**2
                kernels.weight_gradients(by_weight[n], *by_output, source, offsets, length)
                if of_input:
                    kernels.input_gradients(by_input[n], *by_output, back_offsets, transposed)

        in_ranges(run, samples)
        by_weight = by_weight.sum(axis=0)[:, : len(self.offsets)].reshape(self.weight.shape)
        return by_input[:, :, : size**3], by_weight


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, work: _Pass) -> Tensor:
        context.work = work
        return torch.from_numpy(work.convolve())

    @staticmethod
    def backward(context: Any, by_moment: Tensor) -> tuple[Tensor | None, Tensor, None]:
        of_input, shape = context.needs_input_grad[0], context.work.x.shape
        by_input, by_weight = map(
            torch.from_numpy, context.work.gradients(_array(by_moment[1:]), of_input)
        )
        return by_input.reshape(shape) if of_input else None, by_weight, None


class _ActivateAndPool(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, scale: Tensor, shift: Tensor, work: _Pass) -> Tensor:
        context.work = work
        return torch.from_numpy(work.activate_and_pool(_array(scale), _array(shift)))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        by_scale, by_shift = torch.from_numpy(context.work.affine_gradients(_array(gradient)))
        return by_scale, by_shift, None
