"""Commands that work on one snapshot's particles."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.snapshot_options import Given, read_options, snapshot_options


@snapshot_options("redshift", "types", "unweighted", "mass_unit", "index", "scheme")
def evolve(
    initial_conditions: Annotated[Path, Argument(help="A snapshot with velocities.")],
    output: Annotated[Path, Option("-o", "--output", help="The Gadget HDF5 file to write.")],
    reading: Given,
    redshift: Annotated[
        list[float] | None, Option(help="Of an output; repeatable, and 0 by default.")
    ] = None,
    age: Annotated[list[float] | None, Option(help="Likewise, in Gyr since the Big Bang.")] = None,
    initial_redshift: Annotated[
        float | None, Option(help="The start's, for a file that does not state it.")
    ] = None,
    steps: Annotated[int | None, Option(help="200 by default.")] = None,
    mesh: Annotated[int | None, Option(help="Force cells per side.")] = None,
    softening: Annotated[float | None, Option(help="Plummer-equivalent, in Mpc/h.")] = None,
) -> None:
    """Evolve initial conditions with P³M, on the threads of one rank."""
    with mpi_job() as comm:
        from hpcosmo.api import particles
        from hpcosmo.parallel.world import on_root
        from hpcosmo.snapshots.opening import open_with

        def run() -> list[Path]:
            written = particles.evolve(
                open_with(initial_conditions, replace(read_options(reading), types=None)),
                output=output,
                redshift=redshift or None,
                age=age or None,
                initial_redshift=initial_redshift,
                steps=steps,
                mesh=mesh,
                softening=softening,
            )
            return [snapshot.path for snapshot in written]

        for path in on_root(comm, run):
            print(f"Snapshot: {path}")


@snapshot_options("index", "scheme")
def halos(
    snapshot: Annotated[Path, Argument(help="A file, a stem or a folder.")],
    reading: Given,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The HDF5 catalogue; NAME.halos.h5 by default.")
    ] = None,
    linking_length: Annotated[
        float, Option(min=0.01, max=0.5, help="Over the particles' mean spacing.")
    ] = 0.2,
    least_members: Annotated[int, Option(min=2, help="Of a halo.")] = 20,
) -> None:
    """Find friends-of-friends halos, with their properties and members, on one rank."""
    with mpi_job() as comm:
        from hpcosmo.api.particles import find_halos
        from hpcosmo.parallel.world import on_root
        from hpcosmo.snapshots.opening import open_with

        path = output or Path(f"{snapshot.stem}.halos.h5")

        def run() -> str:
            found = find_halos(
                open_with(snapshot, read_options(reading)),
                linking_length=linking_length,
                least_members=least_members,
                output=path,
            )
            return f"{len(found)} halos, of up to {found.masses.max(initial=0):.3g} M☉/h: {path}"

        print(on_root(comm, run))


COMMANDS = (evolve, halos)
