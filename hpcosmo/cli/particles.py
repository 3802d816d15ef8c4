"""Commands that work on one snapshot's particles."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import (
    ArrayName,
    BoxSize,
    LengthUnit,
    Types,
    given,
    read_options,
)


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


COMMANDS = (evolve, halos)
