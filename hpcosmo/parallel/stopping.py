"""Stopping at a safe point when the scheduler asks."""

from __future__ import annotations

import signal
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_signal_times: list[float] = []


class Stopped(Exception):
    """A stage saved its work and ended early. Raised on every rank together."""


def catch_stop_signals() -> None:
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda *_: _signal_times.append(time.monotonic()))


def stop_requested(seconds_ago: float = 0.0) -> bool:
    """Whether this rank had a stop signal at least that long ago."""
    return bool(_signal_times) and time.monotonic() - _signal_times[0] >= seconds_ago


def stop_if_asked(comm: Intracomm) -> None:
    if comm.allreduce(int(stop_requested())):
        raise Stopped
