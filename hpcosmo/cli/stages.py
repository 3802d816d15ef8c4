"""Commands that fill a run folder, or plan one."""

import json
from datetime import timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hpcosmo
from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, ConfigSource, DeviceChoice, Overrides, OwnCode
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
        result = hpcosmo.run(source, output, overrides=overrides, device=device, comm=comm)
        print_scores(result)
        print(f"Report: {result.report}")


def train(
    dataset: Annotated[Path, Argument(help="A finished dataset, or a table of ready summaries.")],
    output: Annotated[Path, Option("-o", "--output", help="The run folder.")],
    estimator: Annotated[
        list[str] | None,
        Option(help="Such as hybrid, convnet or summaries, or your own MODULE:NAME; repeatable."),
    ] = None,
    config: Annotated[
        str | None, Option(help="A preset or file; by default the dataset's own settings.")
    ] = None,
    overrides: Overrides = None,
    code: OwnCode = None,
    device: DeviceChoice = None,
    score: Annotated[bool, Option(help="Score the test cubes now, or leave it to report.")] = True,
) -> None:
    """Fit estimators, save them, and score them on the test cubes."""
    with mpi_job(resumable=True) as comm:
        result = hpcosmo.train(
            dataset,
            output,
            estimators=estimator,
            config=config,
            overrides=overrides,
            code=code or (),
            score=score,
            device=device,
            comm=comm,
        )
        print_scores(result)


def report(
    folder: Annotated[Path, Argument(help="A run folder.")],
    beside: Annotated[
        list[Path] | None, Option(help="Another run, to score on this one's checks; repeatable.")
    ] = None,
    code: OwnCode = None,
    device: DeviceChoice = None,
) -> None:
    """Score a run folder's models and write its report.html."""
    with mpi_job(resumable=True) as comm:
        result = hpcosmo.write_report(
            folder, beside=beside or (), code=code or (), device=device or "auto", comm=comm
        )
        print_scores(result)
        print(f"Report: {result.report}")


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

        ranks, threads = ranks or comm.size, threads or thread_count()
        stages = hpcosmo.plan(source, overrides=overrides, ranks=ranks, threads=threads)
        if as_json:
            print(json.dumps(stages))
            return
        row = "{:22} {:>16} {:>12} {:>18}".format
        print(f"On {ranks} rank(s) of {threads} thread(s), without GPUs")
        print(row("", "memory per rank", "disk", "rough time"))
        for name, cost in stages.items():
            time = str(timedelta(seconds=round(cost["seconds"])))
            print(row(name, gigabytes(cost["memory_per_rank"]), gigabytes(cost["disk"]), time))
        print(row("available here", gigabytes(node_memory()), gigabytes(free_disk(Path())), ""))


COMMANDS = (run, train, report, plan)
