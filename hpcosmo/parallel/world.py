"""Starting MPI, and steps that one rank takes for all."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

from hpcosmo.compute.threads import requested_threads, usable_cores
from hpcosmo.core.errors import UserError

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm, Request

Result = TypeVar("Result")

POLL_SECONDS = 0.001


def load_mpi() -> ModuleType:
    # Horovod's background thread would otherwise spin in Open MPI on a core that is training.
    os.environ.setdefault("OMPI_MCA_mpi_yield_when_idle", "1")
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise UserError(
            "no MPI library was found; run 'pip install mpich' on a laptop, "
            "or load the site's MPI module on a cluster"
        ) from error
    return MPI


def start_mpi() -> Intracomm:
    """Initialise MPI and give this rank its share of the node's cores."""
    world = load_mpi().COMM_WORLD
    if world.size == 1 and (tasks := launched_tasks()) > 1:
        raise UserError(
            f"{tasks} tasks were launched, but MPI sees this one as rank 0 of 1; use the launcher "
            f"of the MPI that hpcosmo loads, or 'srun --mpi={srun_plugin()}'"
        )
    share_cores(world)
    return world


def share_cores(comm: Intracomm) -> None:
    """Limit this rank's threads to its share of the node, unless the user has set a number."""
    from threadpoolctl import threadpool_limits

    own_share = share_of_cores(comm)
    threads = requested_threads() or own_share
    os.environ["OMP_NUM_THREADS"] = str(threads)  # for libraries yet to load
    threadpool_limits(threads)


def launched_tasks() -> int:
    """How many copies of this program the launcher says that it started."""
    names = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"]
    # A batch script or an interactive shell has its job's task count, but runs once.
    in_step = "SLURM_STEP_ID" in os.environ or os.environ.get("SLURM_PROCID", "0") != "0"
    if "SLURM_PTY_PORT" not in os.environ:
        names += ["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"] if in_step else ["SLURM_STEP_NUM_TASKS"]
    return next((int(os.environ[name]) for name in names if name in os.environ), 1)


def srun_plugin() -> str:
    """The `srun --mpi=` choice that suits the loaded MPI. Does not start MPI."""
    import mpi4py

    mpi4py.rc.initialize = False
    return "pmix" if load_mpi().get_vendor()[0] == "Open MPI" else "pmi2"


def gather_on_node(comm: Intracomm, value: Result) -> tuple[int, list[Result]]:
    """This rank's number among the ranks on its node, and the `value` of each of them."""
    from mpi4py import MPI

    node = comm.Split_type(MPI.COMM_TYPE_SHARED)
    try:
        return node.rank, node.allgather(value)
    finally:
        node.Free()


def share_of_cores(comm: Intracomm) -> int:
    """This rank's cores, where a core open to n ranks counts 1/n for each."""
    on_linux = hasattr(os, "sched_getaffinity")
    mine = os.sched_getaffinity(0) if on_linux else set(range(usable_cores()))
    users = Counter(core for cores in gather_on_node(comm, mine)[1] for core in cores)
    share = sum(1 / users[core] for core in mine) * usable_cores() / len(mine)
    allocated = float(os.environ.get("SLURM_CPUS_PER_TASK", "inf"))
    return max(1, int(min(share + 1e-9, allocated)))


def wait_idly(request: Request, seconds: float = float("inf")) -> bool:
    """Wait for a request without spinning on a core; False if the time ran out."""
    deadline = time.monotonic() + seconds
    while not request.Test():
        if time.monotonic() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def on_root(comm: Intracomm, step: Callable[[], Result]) -> Result:
    """Run `step` on rank 0. Every rank gets its result, or its complaint about the input."""
    outcome: Result | Exception | None = None
    if comm.rank == 0:
        try:
            outcome = step()
        except (UserError, OSError) as error:
            outcome = error
    wait_idly(comm.Ibarrier())
    shared = comm.bcast(outcome)
    if isinstance(shared, Exception):
        raise shared
    return shared
