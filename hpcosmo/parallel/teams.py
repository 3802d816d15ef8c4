"""Teams: ranks that work on one cube together, when cubes are few or too large for one rank."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.compute.threads import even_ranges
from hpcosmo.core.chunks import pieces
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import progress
from hpcosmo.parallel.resources import fits_in_memory, require_memory
from hpcosmo.parallel.sharing import Item, Result, share_out
from hpcosmo.parallel.stopping import stop_if_asked, stop_requested
from hpcosmo.parallel.world import load_mpi

if TYPE_CHECKING:
    from mpi4py.MPI import Comm, Intracomm

_VALUES_PER_SUM = 1 << 25  # MPI counts them in 32 bits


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

    def gather(self, value: Result) -> list[Result]:
        return self._comm.allgather(value) if self._comm else [value]

    def sum(self, values: np.ndarray, in_place: bool = False) -> np.ndarray:
        """The sum over the ranks. With `in_place` it overwrites `values`, which is contiguous."""
        if not self._comm:
            return values
        total = values if in_place else values.copy()
        flat = total.reshape(-1)
        for piece in pieces(flat.size, _VALUES_PER_SUM):
            self._comm.Allreduce(load_mpi().IN_PLACE, flat[piece])
        return total

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """[work(item) for item in items], each rank doing an equal share."""
        own = self.together(lambda: [work(items[index]) for index in self.share(len(items))])
        return [result for part in self.gather(own) for result in part]

    def together(self, step: Callable[[], Result]) -> Result:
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


class Teams:
    """The ranks, split into as many teams as there are items and memory for. Collective.

    Each rank needs `rank_bytes`, and its part of the `item_bytes` of its team's item.
    """

    def __init__(self, comm: Intracomm, items: int, rank_bytes: float, item_bytes: float) -> None:
        def team_among(count: int) -> tuple[int, float]:
            """This rank's team among `count`, and the memory that the rank needs there."""
            parts = even_ranges(comm.size, count)
            number = next(number for number, part in enumerate(parts) if comm.rank in part)
            return number, rank_bytes + item_bytes / len(parts[number])

        self._comm, self._count = comm, min(items, comm.size)
        while self._count > 1 and not fits_in_memory(team_among(self._count)[1], comm):
            self._count //= 2
        self._number, memory = team_among(self._count)
        require_memory("one cube", memory, comm)
        self.own = Team(comm.Split(self._number))

    def share_out(
        self, items: Sequence[Item], work: Callable[[Item, Team], Result], label: str
    ) -> Iterator[tuple[Item, Result]]:
        """Yield (item, work(item, team)) for the items that fall to this rank's team."""
        if self._count == self._comm.size:
            yield from share_out(self._comm, items, lambda item: work(item, self.own), label)
            return
        mine = items[self._number :: self._count]
        with progress(f"{label}, first of {self._count} team(s)", len(mine)) as advance:
            for item in mine:
                if any(self.own.gather(stop_requested())):
                    break
                yield item, work(item, self.own)
                advance()
        stop_if_asked(self._comm)
