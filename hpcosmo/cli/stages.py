"""Commands that fill a dataset or a run folder."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, ConfigSource, DeviceChoice, Overrides, with_device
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


COMMANDS = (run, train, report, plan)
