"""Checks of the stack that a job will run on."""

from __future__ import annotations

import shutil
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import h5py
import numpy as np
import torch

from hpcosmo.compute.threads import thread_count
from hpcosmo.core.errors import UserError
from hpcosmo.core.files import cache_folder
from hpcosmo.core.settings import Settings
from hpcosmo.dataset.geometry import Binning
from hpcosmo.dataset.layout import Blueprint, create_dataset
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.writer import SharedFile
from hpcosmo.parallel.gradients import open_exchange, ranks_on_gpu
from hpcosmo.parallel.resources import gigabytes, node_memory
from hpcosmo.parallel.world import launched_tasks, load_mpi, on_root
from hpcosmo.pipeline.device import choose_device, local_device

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Finding(NamedTuple):
    """The outcome of one of `doctor`'s checks.

    - `check`: its name, such as "MPI" or "parallel HDF5"
    - `passed`: whether it passed on every rank
    - `detail`: what was found, or what is wrong
    """

    check: str
    passed: bool
    detail: str


def examine(comm: Intracomm, folder: Path) -> Iterator[Finding]:
    """Collective. `folder` is where a small dataset is written as a trial, and removed."""
    checks: dict[str, Callable[[], str]] = {
        "MPI": lambda: _ranks(comm),
        "collective": lambda: _collective(comm),
        "resources": lambda: (
            f"{thread_count()} thread(s) a rank, {gigabytes(node_memory())} a node"
        ),
        "cache": _cache,
        "parallel HDF5": lambda: _parallel_write(comm, folder),
        "GPUs": lambda: _devices(comm),
        "Horovod": lambda: _gradients(comm),
    }
    for name, check in checks.items():
        try:
            finding = Finding(name, True, check())
        except (ValueError, OSError, RuntimeError) as error:  # ours, the disk's and torch's
            finding = Finding(name, False, str(error))
        yield min(comm.allgather(finding), key=lambda one: one.passed)


def _ranks(comm: Intracomm) -> str:
    vendor, version = load_mpi().get_vendor()
    nodes = len(set(comm.allgather(socket.gethostname())))
    tasks, ranks = launched_tasks(), load_mpi().COMM_WORLD.size
    if tasks not in (1, ranks):
        raise UserError(f"{tasks} tasks were launched, but MPI has {ranks} ranks")
    return f"{vendor} {'.'.join(map(str, version))}, {comm.size} rank(s) on {nodes} node(s)"


def _collective(comm: Intracomm) -> str:
    total = np.empty(1 << 18)
    comm.Allreduce(np.full_like(total, comm.rank + 1), total)
    _require_sum_of_ranks(total, comm)
    return "a 2 MB allreduce is right"


def _cache() -> str:
    folder = cache_folder("")
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return (
            f"{folder} is read-only, which works, but every job computes what it lacks; "
            "set HPCOSMO_CACHE to a writable folder to save that time"
        )
    return f"{folder} is writable"


def _parallel_write(comm: Intracomm, folder: Path) -> str:
    scratch = Path(on_root(comm, lambda: tempfile.mkdtemp(".hpcosmo", dir=folder)))
    trial = scratch / "trial.h5"
    rows = np.arange(comm.size)
    blueprint = Blueprint(Binning(grid=4).in_box(1), {}, rows, rows, Settings(), {})
    try:
        on_root(comm, lambda: create_dataset(trial, blueprint))
        file = SharedFile(trial, comm)
        file.put("/shot_noise", (comm.rank,), np.array([comm.rank + 1.0]))
        file.close()
        _require_sum_of_ranks(on_root(comm, lambda: Dataset(trial).shot_noise.sum()), comm)
    finally:
        if comm.rank == 0:
            shutil.rmtree(scratch, ignore_errors=True)
    route = "h5py's mpio driver" if h5py.get_config().mpi else "MPI-IO (this h5py is serial)"
    return f"every rank wrote to one file through {route}"


def _devices(comm: Intracomm) -> str:
    device = local_device(comm, "auto")
    if device.type == "cpu":
        return "none; everything runs on the CPU"
    use = "every stage" if choose_device("auto", comm).is_gpu else "training only"
    found = f"{torch.cuda.get_device_name(device)}, for {use}"
    sharers = max(comm.allgather(ranks_on_gpu(comm, device)))
    return f"{found}; rank 0 sees {torch.cuda.device_count()}, and up to {sharers} rank(s) use one"


def _gradients(comm: Intracomm) -> str:
    """One step of a convolution, with its weights laid out channels last as on a GPU."""
    device = local_device(comm, "auto")
    layer = torch.nn.Conv3d(2, 1, kernel_size=2, bias=False, device=device)
    layer.weight.data = torch.zeros_like(layer.weight, memory_format=torch.channels_last_3d)
    # The kernel covers the input, so each weight's gradient is the input that it meets.
    pattern = torch.arange(1.0, 17.0, device=device).reshape(layer.weight.shape)
    with closing(open_exchange(comm, "auto", device)) as exchange:
        network, optimizer = exchange.wrap(layer, torch.optim.SGD(layer.parameters(), comm.size))
        network((comm.rank + 1) * pattern).sum().backward()
        optimizer.step()
    _require_sum_of_ranks((-layer.weight.detach() / pattern).round().cpu().numpy(), comm)
    if exchange.name == "horovod":
        return "its allreduce is right, for a convolution"
    unused = "not used, as ranks share a GPU" if find_spec("horovod") else "not installed"
    return f"{unused}; torch DDP works"


def _require_sum_of_ranks(total: np.ndarray, comm: Intracomm) -> None:
    if np.any(total != comm.size * (comm.size + 1) / 2):
        raise UserError("the ranks' values did not all arrive; check the MPI and the file system")
