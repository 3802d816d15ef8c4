"""Decorators for the numba kernels."""

from collections.abc import Callable
from typing import Any

import numba

from hpcosmo.compute.kernel_cache import KernelCache

# Fused multiply-adds, but no reordering and no assumptions about NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any], **changes: Any) -> Callable[..., Any]:
    """Compile on first use, and keep the result in the cache folder: installs may be read-only."""
    compiled = numba.njit(**_OPTIONS | changes)(function)
    compiled._cache = KernelCache(function)
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may reorder its sums, so that they vectorise."""
    return kernel(function, fastmath={"contract", "reassoc", "nsz"})


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper compiled into the kernels that call it. It cannot make arrays.

    Counting references to its array arguments would keep loops from vectorising.
    """
    return numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function)
