"""The command that fits power spectra."""

import json
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson
from hpcosmo.cli.printing import print_prediction, warn_of_bounds
from hpcosmo.cli.snapshot_options import Given, parameter_options


@parameter_options("omega_m", "sigma_8")
def fit(
    spectrum: Annotated[Path, Argument(help="Text: k [h/Mpc], P [(Mpc/h)³], optionally modes.")],
    parameters: Given,
    box_size: Annotated[
        float | None, Option(help="In Mpc/h, for a file that does not state it.")
    ] = None,
    k_max: Annotated[float, Option(help="The largest k to fit, in h/Mpc.")] = 0.5,
    theory: Annotated[
        str | None, Option(help="simulated (the default), hmcode, halofit or linear.")
    ] = None,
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
    """Fit Ωm and σ8 to a matter power spectrum."""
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


COMMANDS = (fit,)
