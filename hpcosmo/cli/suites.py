"""The command that runs a suite of simulations."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import ConfigSource, DeviceChoice, Overrides, with_device


def simulate(
    source: ConfigSource,
    output: Annotated[Path, Option("-o", "--output", help="The dataset to write.")],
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
        from hpcosmo.pipeline.config import load_config
        from hpcosmo.pipeline.simulate import Suite

        config = load_config(source, with_device(overrides, device))
        Suite(config, comm).simulate(output, snapshots)
        if checks:
            from hpcosmo.pipeline.run import simulate_checks

            simulate_checks(config, checks, comm)
        print(f"Dataset: {output}")


COMMANDS = (simulate,)
