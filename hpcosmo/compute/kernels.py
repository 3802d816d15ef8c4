"""Decorators for the numba kernels, and their cache on disk."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from hpcosmo.core.files import cache_folder

# Fused multiply-adds, but no reordering and no assumptions about NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}
_SECONDS_FOR_LOCK = 5


def kernel(function: Callable[..., Any], **changes: Any) -> Callable[..., Any]:
    """Compile on first use, and keep the result in the cache folder: installs may be read-only."""
    folder = _folder_for(function.__module__)
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(cache=True, **_OPTIONS | changes)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    save = compiled._cache.save_overload

    def save_alone(*arguments: Any) -> None:
        """Two processes saving at once could file one's code under the other's signature."""
        from filelock import FileLock

        with suppress(OSError), FileLock(folder / "lock", _SECONDS_FOR_LOCK):
            save(*arguments)

    compiled._cache.save_overload = save_alone
    return compiled


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that may reorder its sums, so that they vectorise."""
    return kernel(function, fastmath={"contract", "reassoc", "nsz"})


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """A helper compiled into the kernels that call it. It cannot make arrays.

    Counting references to its array arguments would keep loops from vectorising.
    """
    return numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function)


@cache
def _folder_for(module: str) -> Path:
    """Named by the source of the module and of all that it draws on; numba looks at one file."""
    modules = [module]
    for name in modules:
        homes = {getattr(value, "__module__", "") for value in vars(sys.modules[name]).values()}
        modules += sorted({home for home in homes if home.startswith("hpcosmo.")} - {*modules})
    source = b"".join(Path(sys.modules[name].__file__ or "").read_bytes() for name in modules)
    return cache_folder(f"kernels/{hashlib.sha256(source).hexdigest()[:16]}")
