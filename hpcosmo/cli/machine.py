"""The command that checks a machine before a job is queued."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from hpcosmo.cli.job import mpi_job, plain_job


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
    with mpi_job() as comm:
        from hpcosmo.api import machine

        def show(finding: machine.Finding) -> None:
            verdict = "ok" if finding.passed else "FAILED"
            print(f"{verdict:7}{finding.check}: {finding.detail}", flush=True)

        findings = machine.doctor(folder, comm=comm, on_finding=show)
    raise Exit(0 if all(finding.passed for finding in findings) else 1)


COMMANDS = (doctor,)
