"""Commands that read users' snapshots."""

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
    Snapshots,
    Types,
    read_options,
)
from hpcosmo.cli.printing import print_fields, print_prediction, warn_of_bounds


def preprocess(
    snapshots: Snapshots,
    output: Annotated[Path, Option("-o", "--output", help="The dataset to write.")],
    grid: Annotated[int | None, Option(help="Voxels per side.")] = None,
    params: Annotated[Path | None, Option(help="A table of the simulations' parameters.")] = None,
    first_row: Annotated[
        int | None, Option(help="The simulation number of the first row, if rows have no names.")
    ] = None,
    mesh: Annotated[int | None, Option(help="Of the spectra; the grid by default.")] = None,
    sets: Annotated[
        int | None, Option(help="Sub-cubes per side to project, for the double-basis estimator.")
    ] = None,
    basis_radius: Annotated[float | None, Option(help="Of their cosines; 18 by default.")] = None,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
    index: GridIndex = None,
    scheme: Scheme = None,
    device: DeviceChoice = None,
) -> None:
    """Bin snapshots into a dataset (CIC by default). The same command again resumes."""
    with mpi_job(resumable=True) as comm:
        from hpcosmo.pipeline import preprocess as preprocessing

        options = read_options(box_size, length_unit, types, array, index, scheme)
        binning = {"grid": grid, "spectrum_mesh": mesh, "sets": sets, "basis_radius": basis_radius}
        preprocessing.preprocess(
            snapshots, output, binning, options, params, first_row, device or "auto", comm
        )
        print(f"Dataset: {output}")


def predict(
    paths: Annotated[
        list[str],
        Argument(
            metavar="[MODEL] SNAPSHOT...",
            help="A model file or run folder, by default the shipped model; then the snapshots.",
        ),
    ],
    estimator: Annotated[
        str | None, Option(help="Which of a folder's models; the hybrid by default.")
    ] = None,
    samples: Annotated[
        Path | None, Option(metavar="ROOT", help="Write GetDist's ROOT.txt and ROOT.paramnames.")
    ] = None,
    as_json: AsJson = False,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
    index: GridIndex = None,
    scheme: Scheme = None,
    device: DeviceChoice = None,
) -> None:
    """Estimate each snapshot's parameters, with errors."""
    with mpi_job() as comm:
        from hpcosmo.pipeline.predict import predict_paths

        options = read_options(box_size, length_unit, types, array, index, scheme)
        predictions = predict_paths(paths, estimator, options, samples, device or "auto", comm)
        for name, prediction in predictions:
            warn_of_bounds(name, prediction)
            if not as_json:
                print(f"{name}:")
                print_prediction(prediction)
        if as_json:
            print(json.dumps([prediction for _, prediction in predictions]))


def info(
    path: Annotated[Path, Argument(help="A snapshot, a dataset, a model or a run folder.")],
    as_json: AsJson = False,
    box_size: BoxSize = None,
    length_unit: LengthUnit = None,
    types: Types = "1",
    array: ArrayName = None,
) -> None:
    """Show what a file holds, as hpcosmo understands it. Lengths are in Mpc/h."""
    with mpi_job():
        from hpcosmo.pipeline.info import describe

        fields = describe(path, read_options(box_size, length_unit, types, array))
        if as_json:
            print(json.dumps(fields))
        else:
            print_fields(fields)


COMMANDS = (preprocess, predict, info)
