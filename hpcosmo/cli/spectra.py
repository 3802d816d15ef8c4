"""Commands that measure and fit power spectra."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, DeviceChoice
from hpcosmo.cli.printing import print_prediction, warn_of_bounds
from hpcosmo.cli.snapshot_options import Given, parameter_options, read_options, snapshot_options


@parameter_options("omega_m", "sigma_8")
def fit(
    spectrum: Annotated[Path, Argument(help="Text: k [h/Mpc], P [(Mpc/h)³], optionally modes.")],
    parameters: Given,
    box_size: Annotated[
        float | None, Option(help="In Mpc/h, for a file that does not state it.")
    ] = None,
    k_max: Annotated[float, Option(help="The largest k to fit, in h/Mpc.")] = 0.5,
    theory: Annotated[str | None, Option(help="hmcode (the default), halofit or linear.")] = None,
    matter: Annotated[
        Literal["total", "cold"] | None,
        Option(help="Whether the spectrum counts massive neutrinos; total by default."),
    ] = None,
    shot_noise: Annotated[
        float | None, Option(help="In (Mpc/h)³, for a file that does not state it.")
    ] = None,
    column: Annotated[
        str | None, Option(help="The heading or number of the column to fit, if unclear.")
    ] = None,
    length_unit: Annotated[
        str | None, Option(help="Mpc/h, kpc/h, Mpc or kpc, for a file that does not state it.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Fit Ωm and σ8 to a matter power spectrum, holding the other parameters fixed."""
    with mpi_job() as comm:
        from hpcosmo.api import spectra

        prediction = spectra.fit(
            spectrum,
            box_size=box_size,
            shot_noise=shot_noise,
            matter=matter,
            k_max=k_max,
            theory=theory,
            column=column,
            length_unit=length_unit,
            comm=comm,
            **parameters,
        )
        warn_of_bounds(spectrum, prediction)
        if as_json:
            print(json.dumps(prediction))
        else:
            print_prediction(prediction)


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
        from hpcosmo.api.spectra import measure_power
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


COMMANDS = (power, fit)
