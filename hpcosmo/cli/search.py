"""The command that matches a snapshot with few simulations."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import (
    ArrayName,
    AsJson,
    BoxSize,
    GridIndex,
    LengthUnit,
    Scheme,
    Types,
    given,
    read_options,
)
from hpcosmo.cli.printing import print_fields
from hpcosmo.core.progress import log

Bounds = tuple[float, float] | None


def search(
    snapshot: Annotated[Path, Argument(help="The observed cube.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The record; NAME.search.json by default.")
    ] = None,
    simulations: Annotated[int, Option(min=1, max=1000, help="How many to run in all.")] = 16,
    omega_m: Annotated[Bounds, Option(help="Its range; 0.15 0.5 by default.")] = None,
    sigma_8: Annotated[Bounds, Option("--sigma-8", help="0.55 1.1 by default.")] = None,
    omega_b: Annotated[float | None, Option(help="The header's, or else 0.157 Ωm.")] = None,
    h: Annotated[float | None, Option("--h", help="The header's, or else 0.7.")] = None,
    n_s: Annotated[float | None, Option(help="The header's, or else 0.96.")] = None,
    particles: Annotated[int | None, Option(help="Per side; the snapshot's, up to 256.")] = None,
    steps: Annotated[int | None, Option(help="20 by default.")] = None,
    seed: Annotated[int | None, Option(help="Of the phases and the first points.")] = None,
    as_json: AsJson = False,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
    index: GridIndex = None,
    scheme: Scheme = None,
) -> None:
    """Find the Ωm and σ8 that match a snapshot, with few simulations. The same command resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline.search import Search, SearchSettings
        from hpcosmo.snapshots.opening import open_with

        choices = given(omega_m=omega_m, sigma_8=sigma_8, omega_b=omega_b, h=h, n_s=n_s)
        choices |= given(particles=particles, steps=steps, seed=seed)
        settings = SearchSettings.checked(choices, "search")
        opened = open_with(
            snapshot, read_options(box_size, length_unit, types, array, index, scheme)
        )
        path = output or Path(f"{snapshot.stem}.search.json")
        record = Search(opened, settings, comm).run(path, simulations)
        for name in record["at_bound"]:
            log.warning("%s is at the edge of its range, so read it as a limit", name)
        if as_json:
            print(json.dumps(record))
        else:
            print_fields({name: record[name] for name in ("best", "best_simulation")})


COMMANDS = (search,)
