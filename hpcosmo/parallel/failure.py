"""Ending the whole job, with one message, when any rank fails."""

from __future__ import annotations

import math
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.stopping import Stopped
from hpcosmo.parallel.world import load_mpi, wait_idly

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

EXIT_FAULT = 1
EXIT_BAD_INPUT = 2
EXIT_STOPPED = 75  # EX_TEMPFAIL: run the same command again
EXIT_INTERRUPTED = 130

# How long a failed rank waits for the others to fail with it.
GRACE_SECONDS = 3.0


def describe(error: BaseException) -> tuple[str, int]:
    """The message and the exit status for a failure."""
    match error:
        case Stopped():
            return "hpcosmo: stopped on a signal; the same command resumes", EXIT_STOPPED
        case KeyboardInterrupt():
            return "hpcosmo: interrupted", EXIT_INTERRUPTED
        case OSError(filename=str(name)):
            return f"hpcosmo: error: {name}: {error.strerror}", EXIT_BAD_INPUT
        case UserError() | OSError():
            return f"hpcosmo: error: {error}", EXIT_BAD_INPUT
        case MemoryError():
            return f"hpcosmo: error: out of memory: {error}", EXIT_BAD_INPUT
    return "".join(traceback.format_exception(error)), EXIT_FAULT


@contextmanager
def ending_job_on_failure(comm: Intracomm) -> Iterator[None]:
    """Turn a failure on any rank into a message and an exit of all ranks.

    If all ranks fail together, as they do on a bad setting, rank 0 speaks for them. Otherwise
    the others may be waiting in a collective call, so the failed rank aborts the job.
    """
    failures = comm.Dup()
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        message, status = describe(error)
        if isinstance(error, KeyboardInterrupt):
            _say(message if comm.rank == 0 else "")
            os._exit(status)  # without waiting for the worker threads
        # Higher ranks wait longer, so that of several failed ranks only the first speaks.
        if wait_idly(failures.Ibarrier(), GRACE_SECONDS + math.log2(1 + comm.rank)):
            messages = failures.gather(message) or []
            _say("\n".join(dict.fromkeys(messages)))
            failures.Barrier()
            if isinstance(error, Stopped):
                load_mpi().Finalize()
                os._exit(status)  # likewise: an abandoned cube may still be running
            raise SystemExit(status) from None
        _say(f"[rank {comm.rank}] {message}")
        time.sleep(0.2)  # lets the launcher pass the message on before it is killed
        comm.Abort(status)


def _say(message: str) -> None:
    if message:
        print(message, file=sys.stderr, flush=True)
