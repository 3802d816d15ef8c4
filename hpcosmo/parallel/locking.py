"""Keeping a second job off an output."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import remove_drafts
from hpcosmo.parallel.world import on_root

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@contextmanager
def exclusive(path: Path, comm: Intracomm) -> Iterator[None]:
    """Hold a file for this job. Rank 0 has the lock, which ends with it, however it ends."""
    path = path.resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)

    def acquire() -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"{path}: another job is working on it and holds {lock.lock_file}; "
                "wait for that job, or choose another output"
            ) from None
        remove_drafts(path.parent, path.name)

    on_root(comm, acquire)
    try:
        yield
    finally:
        lock.release()
