"""Commands that fill a dataset or a run folder."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import ConfigSource, Overrides
from hpcosmo.cli.printing import print_scores


def run(
    source: ConfigSource,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The run folder; runs/NAME by default.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Simulate, train and report. The same command again resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import stages
        from hpcosmo.pipeline.config import load_config
        from hpcosmo.pipeline.folder import RunFolder

        config = load_config(source, overrides or [])
        folder = RunFolder(output or Path("runs") / Path(source).stem)
        print_scores(stages.run_all(config, folder, comm))
        print(f"Report: {folder.report}")


def simulate(
    source: ConfigSource,
    output: Annotated[Path, Option("-o", "--output", help="The dataset to write.")],
    snapshots: Annotated[
        Path | None, Option(help="Also write each simulation's particles to this folder.")
    ] = None,
    overrides: Overrides = None,
) -> None:
    """Run a suite of N-body simulations into a dataset."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline.config import load_config
        from hpcosmo.pipeline.suite import Suite

        Suite(load_config(source, overrides or []), comm).simulate(output, snapshots)
        print(f"Dataset: {output}")


def train(
    dataset: Annotated[Path, Argument(help="A finished dataset.")],
    output: Annotated[Path, Option("-o", "--output", help="The run folder.")],
    estimator: Annotated[
        list[str] | None, Option(help="likelihood, convnet, paper or prior_mean; repeatable.")
    ] = None,
    config: Annotated[
        str | None, Option(help="A preset or file; by default the dataset's own settings.")
    ] = None,
    overrides: Overrides = None,
    score: Annotated[bool, Option(help="Score the test cubes now, or leave it to report.")] = True,
) -> None:
    """Fit estimators, save them, and score them on the test cubes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import stages
        from hpcosmo.pipeline.folder import RunFolder

        chosen = [f"training.estimators={json.dumps(estimator)}"] if estimator else []
        changes = [*(overrides or []), *chosen]
        if outcomes := stages.train(dataset, RunFolder(output), config, changes, score, comm):
            print_scores(outcomes)


def report(folder: Annotated[Path, Argument(help="A run folder.")]) -> None:
    """Score a run folder's models and write its report.html."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import stages
        from hpcosmo.pipeline.folder import RunFolder

        print_scores(stages.report(RunFolder(folder), comm))
        print(f"Report: {RunFolder(folder).report}")


COMMANDS = (run, simulate, train, report)
