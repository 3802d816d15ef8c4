"""Stopping at a safe point when the scheduler asks."""

from __future__ import annotations

import signal
import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_requested = threading.Event()


class Stopped(Exception):
    """A stage saved its work and ended early. Raised on every rank together."""


def catch_stop_signals() -> None:
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: _requested.set())


def stop_requested() -> bool:
    """Whether this rank has had a stop signal."""
    return _requested.is_set()


def any_rank_stops(comm: Intracomm) -> bool:
    return bool(comm.allreduce(int(stop_requested())))


def stop_if_asked(comm: Intracomm) -> None:
    if any_rank_stops(comm):
        raise Stopped
