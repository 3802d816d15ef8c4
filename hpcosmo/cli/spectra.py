"""The command that fits users' spectra."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, BoxSize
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

        fixed = FixedParameters(h, n_s, omega_b)
        prediction = fit_spectrum_file(spectrum, fixed, box_size, redshift, k_max, theory, comm)
        warn_of_bounds(spectrum, prediction)
        if as_json:
            print(json.dumps(prediction))
        else:
            print_prediction(prediction)


COMMANDS = (fit,)
