"""The optional communicator that the public functions take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hpcosmo.parallel.world import load_mpi, share_cores

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def ranks_of(comm: Intracomm | None) -> Intracomm:
    """`comm`, whose ranks on a node then divide its cores, or else this process alone."""
    if comm is not None and comm.size > 1:
        share_cores(comm)
    return load_mpi().COMM_SELF if comm is None else comm
