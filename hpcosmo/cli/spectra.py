"""Commands that measure and fit power spectra."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import (
    ArrayName,
    AsJson,
    BoxSize,
    DeviceChoice,
    GridIndex,
    LengthUnit,
    Scheme,
    Types,
    read_options,
)
from hpcosmo.cli.printing import print_prediction, warn_of_bounds


def fit(
    spectrum: Annotated[Path, Argument(help="Text: k [h/Mpc], P [(Mpc/h)³], optionally modes.")],
    box_size: BoxSize = None,
    omega_b: Annotated[float | None, Option(help="Held fixed; 0.157 Ωm by default.")] = None,
    h: Annotated[float, Option("--h", help="Held fixed.")] = 0.7,
    n_s: Annotated[float, Option(help="Held fixed.")] = 0.96,
    redshift: Annotated[float | None, Option(help="By default the header's, or else 0.")] = None,
    k_max: Annotated[float, Option(help="The largest k to fit, in h/Mpc.")] = 0.5,
    theory: Annotated[str, Option(help="hmcode or halofit.")] = "hmcode",
    as_json: AsJson = False,
) -> None:
    """Fit Ωm and σ8 to a matter power spectrum."""
    with mpi_job() as comm:
        from hpcosmo.cosmology.spectra import FixedParameters
        from hpcosmo.pipeline.fit import fit_spectrum_file

        fixed = FixedParameters(h=h, n_s=n_s, omega_b=omega_b)
        prediction = fit_spectrum_file(spectrum, fixed, box_size, redshift, k_max, theory, comm)
        warn_of_bounds(spectrum, prediction)
        if as_json:
            print(json.dumps(prediction))
        else:
            print_prediction(prediction)


def power(
    snapshot: Annotated[Path, Argument(help="A file, a stem or a folder.")],
    mesh: Annotated[int | None, Option(help="Cells per side; 256 by default.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The file to write; stdout by default.")
    ] = None,
    interlace: Annotated[bool, Option(help="Cancel aliases with a second, shifted mesh.")] = True,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
    index: GridIndex = None,
    scheme: Scheme = None,
    device: DeviceChoice = None,
) -> None:
    """Measure a snapshot's power spectrum (TSC by default): k, P and modes."""
    with mpi_job() as comm:
        from hpcosmo.pipeline.power import write_spectrum

        options = read_options(box_size, length_unit, types, array, index, scheme)
        text = write_spectrum(snapshot, options, output, mesh, interlace, device or "auto", comm)
        print("" if output else text, end="")


COMMANDS = (power, fit)
