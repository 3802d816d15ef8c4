"""Commands that fill a dataset or a run folder."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import ConfigSource, DeviceChoice, Overrides, with_device
from hpcosmo.cli.printing import print_scores


def run(
    source: ConfigSource,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The run folder; runs/NAME by default.")
    ] = None,
    overrides: Overrides = None,
    device: DeviceChoice = None,
) -> None:
    """Simulate, train and report. The same command again resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import run as stages
        from hpcosmo.pipeline.config import load_config
        from hpcosmo.pipeline.folder import RunFolder

        config = load_config(source, with_device(overrides, device))
        folder = RunFolder(output or Path("runs") / Path(source).stem)
        print_scores(stages.run_all(config, folder, comm))
        print(f"Report: {folder.report}")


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


def train(
    dataset: Annotated[Path, Argument(help="A finished dataset.")],
    output: Annotated[Path, Option("-o", "--output", help="The run folder.")],
    estimator: Annotated[
        list[str] | None,
        Option(help="hybrid, convnet, double_basis, likelihood, paper or prior_mean; repeatable."),
    ] = None,
    config: Annotated[
        str | None, Option(help="A preset or file; by default the dataset's own settings.")
    ] = None,
    overrides: Overrides = None,
    device: DeviceChoice = None,
    score: Annotated[bool, Option(help="Score the test cubes now, or leave it to report.")] = True,
) -> None:
    """Fit estimators, save them, and score them on the test cubes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import run as stages
        from hpcosmo.pipeline.folder import RunFolder

        chosen = [f"training.estimators={json.dumps(estimator)}"] if estimator else []
        changes = [*with_device(overrides, device), *chosen]
        if results := stages.train(dataset, RunFolder(output), config, changes, score, comm):
            print_scores(results)


def report(
    folder: Annotated[Path, Argument(help="A run folder.")],
    beside: Annotated[
        list[Path] | None, Option(help="Another run, to score on this one's checks; repeatable.")
    ] = None,
    device: DeviceChoice = None,
) -> None:
    """Score a run folder's models and write its report.html."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import run as stages
        from hpcosmo.pipeline.folder import RunFolder

        print_scores(stages.report(RunFolder(folder), beside or [], device or "auto", comm))
        print(f"Report: {RunFolder(folder).report}")


COMMANDS = (run, simulate, train, report)
