"""The command that runs a suite of simulations."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import ConfigSource, DeviceChoice, Overrides


def simulate(
    source: ConfigSource,
    output: Annotated[Path, Option("-o", "--output", help="The dataset to write.")],
    params: Annotated[
        Path | None,
        Option(metavar="TABLE", help="Run each row of this table; the prior gives what it lacks."),
    ] = None,
    snapshots: Annotated[
        Path | None, Option(help="Also write each simulation's particles to this folder.")
    ] = None,
    checks: Annotated[
        Path | None, Option(help="Also simulate the configuration's checks into this folder.")
    ] = None,
    overrides: Overrides = None,
    device: DeviceChoice = None,
) -> None:
    """Run a suite of N-body simulations into a dataset."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.api.suites import simulate_suite

        simulate_suite(
            source,
            output,
            params=params,
            snapshots=snapshots,
            checks=checks,
            overrides=overrides,
            device=device,
            comm=comm,
        )
        print(f"Dataset: {output}")


COMMANDS = (simulate,)
