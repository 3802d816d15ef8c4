"""The commands that refine an estimate, and that make the shipped model again."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, Plot, Samples
from hpcosmo.cli.printing import print_prediction, warn_of_bounds
from hpcosmo.cli.snapshot_options import Given, read_options, snapshot_options

Pair = tuple[float, float] | None


@snapshot_options("omega_m", "sigma_8")
def search(
    snapshot: Annotated[Path, Argument(help="The observed cube.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The record; NAME.search.json by default.")
    ] = None,
    simulations: Annotated[int, Option(min=1, max=1000, help="How many to run in all.")] = 8,
    start: Annotated[
        Pair, Option(help="Any estimate's Ωm and σ8; the shipped model's by default.")
    ] = None,
    omega_m: Annotated[Pair, Option(help="The range of its flat prior.")] = None,
    sigma_8: Annotated[Pair, Option("--sigma-8", help="The range of its flat prior.")] = None,
    solver: Annotated[Literal["p3m", "cola"] | None, Option(help="p3m by default.")] = None,
    particles: Annotated[int | None, Option(help="Per side; the snapshot's by default.")] = None,
    steps: Annotated[int | None, Option(help="The solver's own number by default.")] = None,
    overrides: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Of the runs, such as initial_redshift=99."),
    ] = None,
    own_solver: Annotated[
        bool, Option("--own-solver", help="These are the very settings that made the snapshot.")
    ] = False,
    seed: Annotated[int, Option(help="Of the runs' phases.")] = 0,
    samples: Samples = None,
    plot: Plot = None,
    as_json: AsJson = False,
    *,
    reading: Given,
) -> None:
    """Refine Ωm and σ8 with a few simulations of the snapshot's size. The same command resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.api.search import search
        from hpcosmo.pipeline.config import overridden
        from hpcosmo.snapshots.opening import open_with

        result = search(
            open_with(snapshot, read_options(reading)),
            output=output or f"{snapshot.stem}.search.json",
            simulations=simulations,
            start=start,
            omega_m=omega_m,
            sigma_8=sigma_8,
            solver=solver,
            particles=particles,
            steps=steps,
            settings=overridden({}, overrides, None),
            own_solver=own_solver,
            seed=seed,
            samples=samples,
            plot=plot,
            comm=comm,
        )
        warn_of_bounds(snapshot, result.prediction)
        if as_json:
            print(json.dumps(result.record))
        else:
            print_prediction(result.prediction)


def build_model(
    output: Annotated[
        Path, Option("-o", "--output", help="The folder for the runs and the model.")
    ],
    share: Annotated[float, Option(help="Multiplies the number of simulations.")] = 1.0,
) -> None:
    """Make the shipped model again, or with more simulations. The same command resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.api.shipped import build_model

        print(f"Model: {build_model(output, share, comm=comm)}")


COMMANDS = (search, build_model)
