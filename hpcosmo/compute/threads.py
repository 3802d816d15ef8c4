"""One thread pool for numba kernels and FFTW plans, both of which release the GIL."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise


def thread_count() -> int:
    """OMP_NUM_THREADS, which the commands set for each rank, or else every usable core."""
    return requested_threads() or usable_cores()


def requested_threads() -> int:
    """The user's or the command's choice of threads; 0 if there is none."""
    text = os.environ.get("OMP_NUM_THREADS", "").split(",")[0]
    return int(text) if text.isdigit() else 0


@cache
def usable_cores() -> int:
    """Cores left to this process by its affinity mask and its container's CPU quota."""
    from joblib import cpu_count

    return cpu_count()


def even_ranges(count: int, parts: int) -> list[range]:
    """Split range(count) into `parts` consecutive ranges whose lengths differ by at most one."""
    edges = [count * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def in_ranges(work: Callable[[int, int], object], count: int) -> None:
    """Call work(start, stop) on each thread's share of range(count)."""
    threads = thread_count()
    own, *others = even_ranges(count, max(1, min(threads, count)))
    pending = [_pool(threads).submit(work, share.start, share.stop) for share in others]
    work(own.start, own.stop)
    for future in pending:
        future.result()


def for_each(work: Callable[[int], object], count: int) -> None:
    """Call work(i) for every i in range(count), across the threads."""
    in_ranges(lambda start, stop: [work(index) for index in range(start, stop)], count)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads - 1, thread_name_prefix="hpcosmo")


# A forked child has none of the pool's threads.
os.register_at_fork(after_in_child=_pool.cache_clear)
