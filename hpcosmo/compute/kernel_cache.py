"""Compiled kernels on disk, so that only the first job on a machine compiles them.

numba's own cache needs a writable folder, and runs whatever machine code it finds there. Here each
compiled signature is one file with a checksum. One that is missing or damaged is compiled again,
and one that cannot be written is only kept in memory. Files appear whole, so ranks need no lock.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import cache_folder, replacing

_CHECKSUM_BYTES = 32


class KernelCache(NullCache):
    """The cache of one kernel, which is a function at the top level of its module."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._folder = _folder_for(function.__module__)
        self._name = function.__name__

    def load_overload(self, argument_types: Sequence[Any], context: Any) -> CompileResult | None:
        # All that compiled code needs. Refreshing the context would load the whole compiler.
        rtsys.initialize(context)
        try:
            stored = self._path(argument_types, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(code).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, argument_types: Sequence[Any], compiled: CompileResult) -> None:
        if compiled.library.has_dynamic_globals:  # the code holds addresses of this process
            return
        code = serialize.dumps(compiled._reduce())
        path = self._path(argument_types, compiled.codegen)
        with suppress(OSError, UserError), replacing(path) as draft:
            draft.write_bytes(hashlib.sha256(code).digest() + code)

    def _path(self, argument_types: Sequence[Any], codegen: Any) -> Path:
        """Named by all that decides the machine code, besides the source."""
        processor = codegen.magic_tuple()
        versions = numba.__version__, sys.implementation.cache_tag
        key = repr(([str(kind) for kind in argument_types], processor, versions))
        return self._folder / f"{self._name}-{_short_digest(key.encode())}.nbc"


@cache
def _folder_for(module: str) -> Path:
    """Named by the source of the module, and of every module whose functions it may call."""
    modules = [module]
    for name in modules:  # grows as imports are found
        homes = {getattr(value, "__module__", "") for value in vars(sys.modules[name]).values()}
        modules += sorted({home for home in homes if home.startswith("hpcosmo.")} - {*modules})
    source = b"".join(Path(sys.modules[name].__file__ or "").read_bytes() for name in modules)
    return cache_folder(f"kernels/{_short_digest(source)}")


def _short_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
