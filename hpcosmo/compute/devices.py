"""Where arrays live: numpy's on the host, or torch's on a GPU.

Code that serves both keeps to the operations that the two kinds of array share.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from hpcosmo.compute.gpu import Gpu

Array = Any
CHOICES = ("auto", "cpu", "cuda")


class Device:
    """The host."""

    is_gpu = False

    def put(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return np.zeros(shape, dtype)

    def room(self, comm: Any) -> float:
        """Bytes that each rank can use on a GPU; the host has `require_memory`. Collective."""
        return float("inf")


HOST = Device()


def on_gpu(array: Array) -> bool:
    return not isinstance(array, np.ndarray)


def gpu_of(array: Array) -> Gpu:
    from hpcosmo.compute.gpu import Gpu

    return Gpu(array.device)


def device_of(array: Array) -> Device:
    return gpu_of(array) if on_gpu(array) else HOST


def to_host(array: Array) -> np.ndarray:
    return array.cpu().numpy() if on_gpu(array) else array


def copied(array: Array) -> Array:
    return array.clone() if on_gpu(array) else array.copy()
