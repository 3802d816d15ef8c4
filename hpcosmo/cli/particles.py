"""Commands that work on one snapshot's particles."""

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


def evolve(
    initial_conditions: Annotated[Path, Argument(help="A snapshot with velocities.")],
    output: Annotated[Path, Option("-o", "--output", help="The Gadget HDF5 file to write.")],
    redshift: Annotated[
        list[float] | None, Option(help="Of an output; repeatable, and 0 by default.")
    ] = None,
    age: Annotated[list[float] | None, Option(help="Likewise, in Gyr since the Big Bang.")] = None,
    steps: Annotated[int | None, Option(help="200 by default.")] = None,
    mesh: Annotated[int | None, Option(help="Force cells per side.")] = None,
    softening: Annotated[float | None, Option(help="Plummer-equivalent, in Mpc/h.")] = None,
    omega_m: Annotated[float | None, Option(help="For a file that does not state it.")] = None,
    h: Annotated[float | None, Option("--h", help="Likewise.")] = None,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
) -> None:
    """Evolve initial conditions with P³M, on the threads of one rank."""
    with mpi_job() as comm:
        from hpcosmo.parallel.world import on_root
        from hpcosmo.pipeline.evolve import evolve_file
        from hpcosmo.snapshots.opening import ReadOptions

        choices = given(redshifts=redshift, ages=age, steps=steps, mesh=mesh, softening=softening)
        options, stated = ReadOptions(box_size, length_unit), given(omega_m=omega_m, h=h)
        paths = evolve_file(initial_conditions, options, output, stated, choices)
        on_root(comm, lambda: [print(f"Snapshot: {path}", flush=True) for path in paths])


def halos(
    snapshot: Annotated[Path, Argument(help="A file, a stem or a folder.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="The HDF5 catalogue; NAME.halos.h5 by default.")
    ] = None,
    linking_length: Annotated[
        float, Option(min=0.01, max=0.5, help="Over the particles' mean spacing.")
    ] = 0.2,
    least_members: Annotated[int, Option(min=2, help="Of a halo.")] = 20,
    omega_m: Annotated[float | None, Option(help="For a file that does not state it.")] = None,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
) -> None:
    """Find friends-of-friends halos, with their properties and members, on one rank."""
    with mpi_job() as comm:
        from hpcosmo.halos.catalogue import write_halos
        from hpcosmo.parallel.world import on_root
        from hpcosmo.snapshots.opening import open_with

        opened = open_with(snapshot, read_options(box_size, length_unit, types, array))
        path, choices = output or Path(f"{snapshot.stem}.halos.h5"), (linking_length, least_members)
        masses = on_root(comm, lambda: write_halos(opened, path, omega_m, *choices).mass)
        print(f"{len(masses)} halos, of up to {masses.max(initial=0):.3g} M☉/h: {path}")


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


COMMANDS = (evolve, halos, search)
