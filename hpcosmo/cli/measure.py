"""Commands that measure users' snapshots and spectra."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hpcosmo.cli.job import mpi_job
from hpcosmo.cli.options import AsJson, BoxSize, LengthUnit, Types, particle_types
from hpcosmo.cli.printing import print_prediction, warn_of_bounds
from hpcosmo.core.progress import log


def predict(
    model: Annotated[Path, Argument(help="A model file or a run folder.")],
    snapshots: Annotated[list[Path], Argument(help="Snapshots like the model's training cubes.")],
    estimator: Annotated[
        str | None, Option(help="Which of a folder's models; by default the best on validation.")
    ] = None,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    as_json: AsJson = False,
) -> None:
    """Estimate each snapshot's parameters, with errors."""
    with mpi_job() as comm:
        from hpcosmo.estimators.model import load_model
        from hpcosmo.pipeline.inference import predict_snapshots
        from hpcosmo.snapshots.opening import open_snapshot

        loaded = load_model(model, estimator)
        log.info("using the %s model", loaded.description.estimator)
        wanted = particle_types(types)
        opened = [open_snapshot(path, box_size, length_unit, wanted) for path in snapshots]
        predictions = predict_snapshots(loaded, opened, comm)
        for snapshot, prediction in zip(opened, predictions, strict=True):
            warn_of_bounds(snapshot.path, prediction)
            if not as_json:
                print(f"{snapshot.path}:")
                print_prediction(prediction)
        if as_json:
            print(json.dumps(predictions))


def power(
    snapshot: Annotated[Path, Argument(help="A snapshot.")],
    mesh: Annotated[int, Option(help="Cells per side.")] = 256,
    output: Annotated[
        Path | None, Option("-o", "--output", help="The file to write; stdout by default.")
    ] = None,
    scheme: Annotated[str, Option(help="ngp, cic, tsc or pcs.")] = "tsc",
    interlace: Annotated[bool, Option(help="Cancel aliases with a second, shifted mesh.")] = True,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
) -> None:
    """Measure a snapshot's power spectrum: k, P and modes."""
    with mpi_job() as comm:
        from hpcosmo.pipeline.inference import write_spectrum
        from hpcosmo.snapshots.opening import open_snapshot

        opened = open_snapshot(snapshot, box_size, length_unit, particle_types(types))
        text = write_spectrum(opened, output, mesh, scheme, interlace, comm)
        print("" if output else text, end="")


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
        from hpcosmo.estimators.likelihood.standalone import fit_spectrum_file

        fixed = FixedParameters(h, n_s, omega_b)
        prediction = fit_spectrum_file(spectrum, fixed, box_size, redshift, k_max, theory, comm)
        warn_of_bounds(spectrum, prediction)
        if as_json:
            print(json.dumps(prediction))
        else:
            print_prediction(prediction)


COMMANDS = (predict, power, fit)
