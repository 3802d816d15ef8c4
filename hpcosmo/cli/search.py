"""The command that matches a snapshot with few simulations."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, given
from hpcosmo.cli.printing import print_fields
from hpcosmo.cli.snapshot_options import Given, read_options, snapshot_options
from hpcosmo.core.progress import log

Bounds = tuple[float, float] | None


@snapshot_options("omega_m", "sigma_8")
def search(
    snapshot: Annotated[Path, Argument(help="The observed cube.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The record; NAME.search.json by default.")
    ] = None,
    simulations: Annotated[int, Option(min=1, max=1000, help="How many to run in all.")] = 16,
    omega_m: Annotated[Bounds, Option(help="Its range; 0.15 0.5 by default.")] = None,
    sigma_8: Annotated[Bounds, Option("--sigma-8", help="0.55 1.1 by default.")] = None,
    particles: Annotated[int | None, Option(help="Per side; the snapshot's, up to 256.")] = None,
    steps: Annotated[int | None, Option(help="20 by default.")] = None,
    seed: Annotated[int | None, Option(help="Of the phases and the first points.")] = None,
    as_json: AsJson = False,
    *,
    reading: Given,
) -> None:
    """Find the Ωm and σ8 that match a snapshot, with few simulations. The same command resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.api.search import search
        from hpcosmo.snapshots.opening import open_with

        result = search(
            open_with(snapshot, read_options(reading)),
            output=output or f"{snapshot.stem}.search.json",
            simulations=simulations,
            comm=comm,
            **given(omega_m=omega_m, sigma_8=sigma_8, particles=particles, steps=steps, seed=seed),
        )
        for name in result.at_bound:
            log.warning("%s is at the edge of its range, so read it as a limit", name)
        if as_json:
            print(json.dumps(result.record))
        else:
            shown = "best", "best_simulation", "held_fixed"
            print_fields({name: getattr(result, name) for name in shown})


COMMANDS = (search,)
