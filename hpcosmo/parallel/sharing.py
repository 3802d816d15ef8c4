"""Handing items to whichever rank is free."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, TypeVar

from hpcosmo.core.progress import progress
from hpcosmo.parallel.stopping import stop_if_asked, stop_requested
from hpcosmo.parallel.world import POLL_SECONDS, wait_idly

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

Item = TypeVar("Item")
Result = TypeVar("Result")


def share_out(
    comm: Intracomm, items: Sequence[Item], work: Callable[[Item], Result], label: str
) -> Iterator[tuple[Item, Result]]:
    """Yield (item, work(item)) for the items that fall to this rank. Collective.

    A free rank asks rank 0 for the next item, so uneven costs balance out. `work` runs in a
    thread, which leaves rank 0 free to answer, and so it must make no MPI calls. After a stop
    signal on any rank, the items in hand are finished and `Stopped` is raised on all.
    """
    channel = comm.Dup()
    worker = ThreadPoolExecutor(1)
    with progress(label, len(items)) as advance:
        queue = _Queue(channel, len(items), advance) if comm.rank == 0 else _Client(channel)
        index = comm.rank if comm.rank < len(items) else None
        while index is not None:
            item = items[index]
            yield item, queue.wait_for(worker.submit(work, item))
            index = queue.next_index()
        queue.finish()
    worker.shutdown()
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

    def wait_for(self, future: Future[Result]) -> Result:
        while self.busy_ranks > 1 and not wait([future], POLL_SECONDS).done:
            self._answer()
        return future.result()

    def finish(self) -> None:
        while self.busy_ranks:
            self._answer()
            time.sleep(POLL_SECONDS)

    def _answer(self) -> None:
        while self.channel.iprobe():
            asker, stops = self.channel.recv()
            self.channel.send(self.next_index(stops), asker)


class _Client:
    def __init__(self, channel: Intracomm) -> None:
        self.channel = channel

    def next_index(self) -> int | None:
        self.channel.send((self.channel.rank, stop_requested()), 0)
        return self.channel.recv(source=0)

    def wait_for(self, future: Future[Result]) -> Result:
        return future.result()

    def finish(self) -> None:
        pass
