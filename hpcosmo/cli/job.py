"""What surrounds every command: MPI, logging and failures."""

from __future__ import annotations

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@contextmanager
def plain_job() -> Iterator[None]:
    """Reports a user's mistake where MPI is not running."""
    from hpcosmo.parallel.failure import describe

    try:
        yield
    except UserError as error:
        message, status = describe(error)
        print(message, file=sys.stderr)
        raise SystemExit(status) from None


@contextmanager
def mpi_job(resumable: bool = False) -> Iterator[Intracomm]:
    """Only rank 0 prints and logs. A resumable job stops cleanly on SIGUSR1 and SIGTERM."""
    from hpcosmo.parallel.failure import ending_job_on_failure
    from hpcosmo.parallel.stopping import catch_stop_signals
    from hpcosmo.parallel.world import start_mpi

    if resumable:
        catch_stop_signals()
    with plain_job():
        comm = start_mpi()
    if resumable:
        catch_stop_signals()  # again, since MPICH takes SIGUSR1 as it starts
    log.propagate = False
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.INFO if comm.rank == 0 else logging.ERROR)
    with ExitStack() as stack:
        if comm.rank:
            stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w"))))
        stack.enter_context(ending_job_on_failure(comm))
        yield comm
