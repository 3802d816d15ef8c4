"""The ranks that work on one cube together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.threads import even_ranges

if TYPE_CHECKING:
    from mpi4py.MPI import Comm

Item = TypeVar("Item")
Value = TypeVar("Value")

_VALUES_PER_SUM = 1 << 25


class Team:
    """Every method is collective. A team of one makes no MPI calls, so any thread may use it."""

    def __init__(self, comm: Comm | None = None) -> None:
        self.rank, self.size = (comm.rank, comm.size) if comm else (0, 1)
        self._comm = comm if self.size > 1 else None

    def shares(self, count: int) -> list[range]:
        """Each rank's part of range(count)."""
        return even_ranges(count, self.size)

    def share(self, count: int) -> range:
        return self.shares(count)[self.rank]

    def gather(self, value: Value) -> list[Value]:
        return self._comm.allgather(value) if self._comm else [value]

    def sum(self, values: np.ndarray) -> np.ndarray:
        if not self._comm:
            return values
        total = np.empty_like(values)
        self._comm.Allreduce(values, total)
        return total

    def add_up(self, values: np.ndarray) -> None:
        """Sum a flat array over the ranks in place, in pieces that MPI can count."""
        if self._comm:
            from mpi4py import MPI

            for start in range(0, len(values), _VALUES_PER_SUM):
                self._comm.Allreduce(MPI.IN_PLACE, values[start : start + _VALUES_PER_SUM])

    def map(self, work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """[work(item) for item in items], each rank doing an equal share."""
        own = self.together(lambda: [work(items[index]) for index in self.share(len(items))])
        return [result for part in self.gather(own) for result in part]

    def together(self, step: Callable[[], Value]) -> Value:
        """This rank's result of `step`, unless it finds bad input on any rank: then all raise."""
        fault = None
        try:
            result = step()
        except UserError as error:
            fault = error
        for found in self.gather(fault):
            if found:
                raise found
        return result

    def exchange(self, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Send counts[r] of the flat `values`, in order, to rank r; gives what arrives, by rank."""
        if not self._comm:
            return values
        arriving = np.empty_like(counts)
        self._comm.Alltoall(counts, arriving)
        received = np.empty(arriving.sum(), values.dtype)
        self._comm.Alltoallv([values, counts], [received, arriving])
        return received


ALONE = Team()
