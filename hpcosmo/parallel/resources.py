"""Memory and disk, and refusing before it starts a job that cannot fit in them."""

from __future__ import annotations

import ctypes
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.world import gather_on_node

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_GROUPS = Path("/sys/fs/cgroup")


def gigabytes(count: float) -> str:
    return f"{count / 1e9:,.2f} GB"


def node_memory() -> int:
    """Bytes that a job can use on this node: what is free, within its SLURM and cgroup limits."""
    limits = [psutil.virtual_memory().available, *_control_group_limits()]
    per_cpu = int(os.environ.get("SLURM_MEM_PER_CPU", 0))
    megabytes = int(os.environ.get("SLURM_MEM_PER_NODE", 0))
    megabytes = megabytes or per_cpu * int(os.environ.get("SLURM_CPUS_ON_NODE", 0))
    return min(*limits, megabytes << 20) if megabytes else min(limits)


def _control_group_limits() -> list[int]:
    membership = Path("/proc/self/cgroup")
    files = []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        limit = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        if limit:
            files += [_GROUPS / controller / level / limit for level in (group, *group.parents)]
    texts = [file.read_text().strip() for file in files if os.access(file, os.R_OK)]
    return [int(text) for text in texts if text.isdigit()]


def fits_in_memory(own_bytes: float, comm: Intracomm) -> bool:
    needed, available, _ = _tightest_node(own_bytes, comm)
    return needed <= available


def require_memory(what: str, own_bytes: float, comm: Intracomm | None = None) -> None:
    """Collective if `comm` is given; the ranks on a node then add up their needs."""
    needed, available, ranks = _tightest_node(own_bytes, comm)
    if needed > available:
        fewer = "fewer ranks a node, " if ranks > 1 else ""
        raise UserError(
            f"{what} needs {gigabytes(needed)} of memory for {ranks} rank(s) on a node that has "
            f"{gigabytes(available)}; use a smaller size, {fewer}or more memory"
        )


def _tightest_node(own_bytes: float, comm: Intracomm | None) -> tuple[float, int, int]:
    """Its need, its memory, and how many of its ranks need any."""
    needs = gather_on_node(comm, own_bytes)[1] if comm else [own_bytes]
    node = sum(needs), node_memory(), sum(map(bool, needs))
    return max(comm.allgather(node) if comm else [node], key=lambda one: one[0] - one[1])


def keep_freed_memory() -> None:
    """Have glibc keep freed blocks, or each step's tensors are faulted in afresh."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)


def free_disk(path: Path) -> int:
    return shutil.disk_usage(_nearest_existing(path)).free


def require_disk(*outputs: tuple[Path, float]) -> None:
    """Each output is a path, and the bytes still to be written to it."""
    needed: Counter[int] = Counter()
    for path, count in outputs:
        device = _nearest_existing(path).stat().st_dev
        needed[device] += int(count)
        if needed[device] > free_disk(path):
            raise UserError(
                f"{path}: needs {gigabytes(needed[device])} more on a disk with "
                f"{gigabytes(free_disk(path))} free; make room, or choose another output"
            )


def _nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(place for place in (path, *path.parents) if place.exists())
