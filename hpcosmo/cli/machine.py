"""Commands to run before queueing a job."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hpcosmo.cli.job import mpi_job, plain_job
from hpcosmo.cli.options import AsJson, ConfigSource, Overrides


def plan(
    source: ConfigSource,
    ranks: Annotated[int | None, Option(min=1, help="By default, those running now.")] = None,
    threads: Annotated[int | None, Option(min=1, help="Per rank; likewise.")] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Estimate a run's memory per rank, disk and time."""
    with mpi_job() as comm:
        from hpcosmo.compute.threads import thread_count
        from hpcosmo.parallel.resources import free_disk, gigabytes, node_memory
        from hpcosmo.pipeline.config import load_config
        from hpcosmo.pipeline.cost import plan_run

        ranks, threads = ranks or comm.size, threads or thread_count()
        stages = plan_run(load_config(source, overrides or []), ranks, threads)
        if as_json:
            print(json.dumps(stages))
            return
        row = "{:22} {:>16} {:>12} {:>18}".format
        print(f"On {ranks} rank(s) of {threads} thread(s), without GPUs")
        print(row("", "memory per rank", "disk", "rough time"))
        for name, needs in stages.items():
            time = str(timedelta(seconds=round(needs["seconds"])))
            print(row(name, gigabytes(needs["memory_per_rank"]), gigabytes(needs["disk"]), time))
        print(row("available here", gigabytes(node_memory()), gigabytes(free_disk(Path())), ""))


def doctor(
    folder: Annotated[Path, Option(help="Where to try a parallel write.")] = Path(),
    srun_plugin: Annotated[
        bool, Option("--srun-plugin", help="Only print the srun --mpi= that suits this MPI.")
    ] = False,
) -> None:
    """Check MPI, parallel HDF5, Horovod, GPUs and the cache. Launch it as you would a job."""
    if srun_plugin:
        with plain_job():
            from hpcosmo.parallel import world

            print(world.srun_plugin())
        return
    healthy = True
    with mpi_job() as comm:
        from hpcosmo.pipeline.doctor import examine

        for check, passed, detail in examine(comm, folder):
            print(f"{'ok' if passed else 'FAILED':7}{check}: {detail}", flush=True)
            healthy &= passed
    raise Exit(0 if healthy else 1)


COMMANDS = (plan, doctor)
