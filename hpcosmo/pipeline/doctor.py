"""Checks of the stack that a job will run on."""

from __future__ import annotations

import socket
import tempfile
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import h5py
import numpy as np
import torch

from hpcosmo.compute.threads import thread_count
from hpcosmo.core.errors import UserError
from hpcosmo.core.files import cache_folder
from hpcosmo.dataset.geometry import Binning
from hpcosmo.dataset.layout import Blueprint, create_dataset
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.writer import SharedFile
from hpcosmo.parallel.gradients import open_exchange
from hpcosmo.parallel.resources import gigabytes, node_memory
from hpcosmo.parallel.world import launched_tasks, load_mpi, on_root
from hpcosmo.pipeline.device import choose_device, local_device

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Finding(NamedTuple):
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
        except (UserError, OSError) as error:
            finding = Finding(name, False, str(error))
        yield min(comm.allgather(finding), key=lambda one: one.passed)


def _ranks(comm: Intracomm) -> str:
    vendor, version = load_mpi().get_vendor()
    nodes = len(set(comm.allgather(socket.gethostname())))
    if (tasks := launched_tasks()) not in (1, comm.size):
        raise UserError(f"{tasks} tasks were launched, but MPI has {comm.size} ranks")
    return f"{vendor} {'.'.join(map(str, version))}, {comm.size} rank(s) on {nodes} node(s)"


def _collective(comm: Intracomm) -> str:
    total = np.empty(1 << 18)
    comm.Allreduce(np.full_like(total, comm.rank + 1), total)
    _require_sum_of_ranks(total, comm)
    return "a 2 MB allreduce is right"


def _cache() -> str:
    folder = cache_folder("")
    tempfile.TemporaryFile(dir=folder).close()
    return f"{folder} is writable"


def _parallel_write(comm: Intracomm, folder: Path) -> str:
    trial = on_root(comm, lambda: Path(tempfile.mkdtemp(".hpcosmo", dir=folder)) / "trial.h5")
    rows = np.arange(comm.size)
    blueprint = Blueprint(Binning(grid=4).in_box(1), {}, rows, rows, {}, {})
    on_root(comm, lambda: create_dataset(trial, blueprint))
    file = SharedFile(trial, comm)
    file.put("/shot_noise", (comm.rank,), np.array([comm.rank + 1.0]))
    file.close()

    def read_back() -> np.ndarray:
        written = Dataset(trial).shot_noise
        trial.unlink()
        trial.parent.rmdir()
        return written

    _require_sum_of_ranks(on_root(comm, read_back).sum(), comm)
    route = "h5py's mpio driver" if h5py.get_config().mpi else "MPI-IO (this h5py is serial)"
    return f"every rank wrote to one file through {route}"


def _devices(comm: Intracomm) -> str:
    device = local_device(comm, "auto")
    if device.type == "cpu":
        return "none; everything runs on the CPU"
    use = "every stage" if choose_device("auto", comm).is_gpu else "training only"
    return (
        f"{torch.cuda.get_device_name(device)}, for {use}; rank 0 sees {torch.cuda.device_count()}"
    )


def _gradients(comm: Intracomm) -> str:
    device = local_device(comm, "auto")
    exchange = open_exchange(comm, "auto", device)
    layer = torch.nn.Linear(1, 1, bias=False, device=device)
    torch.nn.init.zeros_(layer.weight)
    network, optimizer = exchange.wrap(layer, torch.optim.SGD(layer.parameters(), comm.size))
    network(torch.tensor([comm.rank + 1.0], device=device)).backward()
    optimizer.step()
    exchange.close()
    _require_sum_of_ranks(-layer.weight.detach().cpu().numpy().round(), comm)
    return "its allreduce is right" if find_spec("horovod") else "not installed; torch DDP works"


def _require_sum_of_ranks(total: np.ndarray, comm: Intracomm) -> None:
    if np.any(total != comm.size * (comm.size + 1) / 2):
        raise UserError("the ranks' values did not all arrive; check the MPI and the file system")
