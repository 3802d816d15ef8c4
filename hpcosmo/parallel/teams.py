"""Dividing a job's ranks into teams, when items are few or too large for one rank."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from hpcosmo.core.progress import progress
from hpcosmo.parallel.resources import fits_in_memory, require_memory
from hpcosmo.parallel.sharing import Item, Result, share_out
from hpcosmo.parallel.stopping import stop_if_asked, stop_requested
from hpcosmo.parallel.team import Team
from hpcosmo.parallel.threads import even_ranges

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Teams:
    """As many teams as there are items, ranks and memory for. Collective."""

    def __init__(self, comm: Intracomm, items: int, rank_bytes: float, item_bytes: float) -> None:
        def join(count: int) -> tuple[int, float]:
            """This rank's team among `count`, and the memory that the rank needs there."""
            parts = even_ranges(comm.size, count)
            number = next(number for number, part in enumerate(parts) if comm.rank in part)
            return number, rank_bytes + item_bytes / len(parts[number])

        self._comm, self._count = comm, min(items, comm.size)
        while self._count > 1 and not fits_in_memory(join(self._count)[1], comm):
            self._count //= 2
        self._number, memory = join(self._count)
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
