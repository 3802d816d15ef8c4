"""Handing items to whichever rank is free."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, TypeVar

from hpcosmo.core.progress import progress
from hpcosmo.parallel.stopping import stop_if_asked, stop_requested
from hpcosmo.parallel.world import POLL_SECONDS, wait_idly

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_TO_FINISH = 10.0  # schedulers usually follow SIGTERM with SIGKILL after 30 s
_IDLE_SECONDS = 0.2


def share_out(
    comm: Intracomm, items: Sequence[Item], work: Callable[[Item], Result], label: str
) -> Iterator[tuple[Item, Result]]:
    """Yield (item, work(item)) for the items that fall to this rank. Collective.

    A free rank asks rank 0 for the next item, so uneven costs balance out. `work` runs in a
    thread, which leaves rank 0 free to answer, and so it must make no MPI calls. After a stop
    signal on any rank, the items in hand get a few seconds, and `Stopped` is raised on all.
    """
    channel = comm.Dup()
    worker = ThreadPoolExecutor(1)
    with progress(label, len(items)) as advance:
        queue = _Queue(channel, len(items), advance) if comm.rank == 0 else _Client(channel)
        index = comm.rank if comm.rank < len(items) else None
        while index is not None:
            item = items[index]
            future = worker.submit(work, item)
            while not (future.done() or stop_requested(_SECONDS_TO_FINISH)):
                wait([future], queue.answer())
            if future.done():
                yield item, future.result()
            index = queue.next_index()
        queue.finish()
    worker.shutdown(wait=False)
    wait_idly(channel.Ibarrier())
    channel.Free()
    stop_if_asked(comm)


def map_over_ranks(
    comm: Intracomm, items: Sequence[Item], work: Callable[[Item], Result], label: str
) -> list[Result]:
    """[work(item) for item in items], computed across the ranks and known to all."""
    mine = dict(share_out(comm, range(len(items)), lambda index: work(items[index]), label))
    results = {index: result for part in comm.allgather(mine) for index, result in part.items()}
    return [results[index] for index in range(len(items))]


class _Queue:
    """Rank 0's side. Rank r starts with item r, unasked."""

    def __init__(self, channel: Intracomm, count: int, advance: Callable[[], None]) -> None:
        self.channel, self.advance = channel, advance
        self.unassigned = iter(range(channel.size, count))
        self.busy_ranks = min(channel.size, count)

    def next_index(self, asker_stops: bool = False) -> int | None:
        self.advance()
        if asker_stops or stop_requested():
            self.unassigned = iter(())
        index = next(self.unassigned, None)
        self.busy_ranks -= index is None
        return index

    def answer(self) -> float:
        """Serve the ranks that are asking; gives the seconds until it is worth looking again."""
        while self.channel.iprobe():
            asker, stops = self.channel.recv()
            self.channel.send(self.next_index(stops), asker)
        return POLL_SECONDS if self.channel.size > 1 else _IDLE_SECONDS

    def finish(self) -> None:
        while self.busy_ranks:
            time.sleep(self.answer())


class _Client:
    def __init__(self, channel: Intracomm) -> None:
        self.channel = channel

    def next_index(self) -> int | None:
        self.channel.send((self.channel.rank, stop_requested()), 0)
        return self.channel.recv(source=0)

    def answer(self) -> float:
        return _IDLE_SECONDS

    def finish(self) -> None:
        pass
