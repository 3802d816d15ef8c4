"""The command that measures power spectra."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import DeviceChoice
from hpcosmo.cli.snapshot_options import Given, read_options, snapshot_options


@snapshot_options()
def power(
    snapshot: Annotated[Path, Argument(help="A file, a stem or a folder.")],
    reading: Given,
    mesh: Annotated[int | None, Option(help="Cells per side; 256 by default.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The file to write; stdout by default.")
    ] = None,
    interlace: Annotated[bool, Option(help="Cancel aliases with a second, shifted mesh.")] = True,
    device: DeviceChoice = None,
) -> None:
    """Measure a snapshot's power spectrum (TSC by default): k, P and modes."""
    with mpi_job() as comm:
        from hpcosmo.api.power import measure_power
        from hpcosmo.snapshots.opening import open_with
        from hpcosmo.statistics.spectrum_file import format_spectrum

        options = read_options(reading)
        to_stdout = output in (None, Path("/dev/stdout"))  # which the shell may have sent to a log
        spectrum = measure_power(
            open_with(snapshot, options),
            mesh=mesh,
            scheme=options.scheme,
            interlaced=interlace,
            output=None if to_stdout else output,
            device=device or "auto",
            comm=comm,
        )
        print(format_spectrum(spectrum) if to_stdout else "", end="")


COMMANDS = (power,)
