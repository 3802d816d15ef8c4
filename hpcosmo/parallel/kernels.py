"""Decorators for the numba kernels."""

from collections.abc import Callable
from typing import Any

import numba

from hpcosmo.core import __version__
from hpcosmo.core.files import cache_folder

# Fused multiply-adds, but no reordering and no assumptions about NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and keep the result in the cache folder: installs may be read-only."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder(f"kernels-{__version__}"))
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper compiled into the kernels that call it. It cannot make arrays.

    Counting references to its array arguments would keep loops from vectorising. The cache
    notices changes only in a kernel's own file: clear it after changing a helper elsewhere.
    """
    return numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function)
