"""Where arrays live: numpy's on the host, or torch's on a GPU.

Code that serves both keeps to the operations that the two kinds of array share.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    import torch

Array = Any
CHOICES = ("auto", "cpu", "cuda")


class Device:
    """The host."""

    is_gpu = False
    torch_device: torch.device | None = None

    def put(self, array: Array) -> Array:
        return array

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return np.empty(shape, dtype)

    def zeros(self, shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> Array:
        return np.zeros(shape, dtype)


HOST = Device()


def on_gpu(array: Array) -> bool:
    return not isinstance(array, np.ndarray)


def to_host(array: Array) -> np.ndarray:
    return array.cpu().numpy() if on_gpu(array) else array


def copied(array: Array) -> Array:
    return array.clone() if on_gpu(array) else array.copy()


def zeros_like(array: Array) -> Array:
    return array.new_zeros(array.shape) if on_gpu(array) else np.zeros(array.shape, array.dtype)
