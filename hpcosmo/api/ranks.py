"""The optional communicator that the public functions take."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hpcosmo.parallel.world import load_mpi

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def ranks_of(comm: Intracomm | None) -> Intracomm:
    """`comm`, or else this process alone."""
    return load_mpi().COMM_SELF if comm is None else comm
