"""Predictions for a batch of snapshots, and what a file holds."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.api.snapshots import with_facts
from hpcosmo.core.errors import UserError
from hpcosmo.models.files import load_model
from hpcosmo.models.model import Model
from hpcosmo.pipeline.info import describe
from hpcosmo.pipeline.inputs import Sources, listed, read_inputs
from hpcosmo.pipeline.posterior_files import PosteriorFiles
from hpcosmo.pipeline.predict import Answer, predict_inputs, predict_table
from hpcosmo.snapshots.opening import ReadOptions

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def predict(
    sources: Sources,
    model: Model | str | os.PathLike[str] | None = None,
    *,
    box_size: float | None = None,
    samples: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
    reading: ReadOptions | None = None,
    device: str = "auto",
    comm: Intracomm | None = None,
    **parameters: float,
) -> list[Answer]:
    """An `Answer` for each distinct snapshot, in order. One that is refused costs only its own.

    - `sources`: paths or patterns, open snapshots, simulations, or (n, 3) positions in Mpc/h. For
      a model of ready summaries they are tables' files, and each row gets an answer
    - `model`: a `Model`, its file or a run folder; by default the shipped model
    - `box_size` in Mpc/h, and parameters such as `redshift`: for sources that do not state them
    - `samples`: the root of the names of GetDist chains to write
    - `plot`: a corner plot to draw, as .pdf, .png or .svg. Several snapshots' files are numbered
    - `reading`: further `ReadOptions`, such as the particle types
    """
    model = model if isinstance(model, Model) else load_model(model)
    if model.description.summaries is not None:
        tables = listed(sources)
        paths = [Path(one) for one in tables if isinstance(one, str | os.PathLike)]
        if (
            samples
            or plot
            or reading not in (None, ReadOptions())
            or parameters
            or len(paths) < len(tables)
        ):
            raise UserError("a model of ready summaries takes tables' files, and no options")
        return [answer for path in paths for answer in predict_table(model, path)]
    comm = ranks_of(comm)
    inputs = read_inputs(sources, with_facts(reading, box_size, parameters), comm)
    return predict_inputs(model, inputs, PosteriorFiles.of(samples, plot), device, comm)


def info(path: str | os.PathLike[str], reading: ReadOptions | None = None) -> dict[str, object]:
    """What the snapshot, dataset, model or run folder at `path` holds, as `info --json` prints.

    Lengths are in Mpc/h, and what is unknown is None. `reading` is for a snapshot.
    """
    return describe(Path(path), reading or ReadOptions())
