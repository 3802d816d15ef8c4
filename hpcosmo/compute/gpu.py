"""An NVIDIA GPU: torch holds its memory, and numba-cuda launches kernels on that."""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from numba import cuda, float32, float64
from numpy.typing import DTypeLike

from hpcosmo.compute.devices import Array, Device

_THREADS_PER_BLOCK = 256
_MOST_BLOCKS = 1 << 20
_SIMULATED_THREADS = 2  # each is a Python thread


class Gpu(Device):
    """With NUMBA_ENABLE_CUDASIM=1 and torch's CPU device, it runs in numba's simulator."""

    is_gpu = True
    torch_device: torch.device

    def __init__(self, torch_device: torch.device) -> None:
        self.torch_device = torch_device

    def put(self, array: Array) -> Array:
        if isinstance(array, torch.Tensor):
            return array
        return torch.tensor(np.ascontiguousarray(array), device=self.torch_device)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return torch.empty(
            shape, dtype=getattr(torch, np.dtype(dtype).name), device=self.torch_device
        )

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return self.empty(shape, dtype).zero_()

    def launch(self, kernel: Callable[..., None], items: int, *arguments: Any) -> None:
        """The kernel strides over its items. It shares the default stream with torch."""
        if self.torch_device.type == "cpu":
            views = [one.numpy() if torch.is_tensor(one) else one for one in arguments]
            # Bound, or the simulator would wrap them in a class that compiled helpers refuse.
            bound = partial(kernel, *views)
            vars(bound)["__globals__"] = kernel.__globals__
            cuda.jit(bound)[1, _SIMULATED_THREADS]()
        elif items:
            blocks = min(-(-items // _THREADS_PER_BLOCK), _MOST_BLOCKS)
            with cuda.gpus[self.torch_device.index]:
                views = [
                    cuda.as_cuda_array(one, sync=False) if torch.is_tensor(one) else one
                    for one in arguments
                ]
                _compiled(kernel)[blocks, _THREADS_PER_BLOCK](*views)

    def wait(self) -> None:
        if self.torch_device.type != "cpu":
            torch.cuda.synchronize(self.torch_device)


def gpu_of(array: Array) -> Gpu:
    """The GPU that holds a tensor."""
    return Gpu(array.device)


@cache
def teach_floor() -> None:
    """The shared helpers call np.floor, which numba-cuda types but cannot compile."""
    from numba.cuda import cudaimpl, libdevice

    for kind, floor in ((float32, libdevice.floorf), (float64, libdevice.floor)):

        @cudaimpl.lower(np.floor, kind)
        def _(
            context: Any, builder: Any, signature: Any, arguments: Any, floor: Any = floor
        ) -> Any:
            return context.get_function(floor, signature)(builder, arguments)


@cache
def _compiled(kernel: Callable[..., None]) -> Any:
    teach_floor()
    warnings.filterwarnings("ignore", "Grid size .* will likely result in GPU under-utilization")
    return cuda.jit(kernel)
