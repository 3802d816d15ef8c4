"""Estimating the parameters of users' snapshots."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.digests import digest
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.models.applicability import Terms
from hpcosmo.models.files import is_model, resolve_model
from hpcosmo.models.model import Model
from hpcosmo.models.prediction import Prediction
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.device import device_for_binning
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.inputs import Input
from hpcosmo.pipeline.posterior_files import PosteriorFiles
from hpcosmo.pipeline.summary_table import read_columns

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@dataclass(frozen=True)
class Answer:
    """What `predict` gives for one snapshot.

    - `name`: the snapshot's
    - `prediction`: a `ParameterEstimate` for each target, by name; None if it was refused
    - `refusal`: the `UserError` that says why, or None
    """

    name: str
    prediction: Prediction | None = None
    refusal: UserError | None = None


def split_off_model(paths: list[str]) -> tuple[str | None, list[str]]:
    """The first path if it names a model or a run folder, and the snapshots."""
    first = resolve_model(paths[0])
    if not (is_model(first) or RunFolder(first).config.exists()):
        return None, paths
    if len(paths) == 1:
        raise UserError(f"{paths[0]}: is a model; name the snapshots after it")
    return paths[0], paths[1:]


def predict_inputs(
    model: Model,
    inputs: list[tuple[str, Input | UserError]],
    files: PosteriorFiles,
    device_choice: str,
    comm: Intracomm,
) -> list[Answer]:
    """Collective. A snapshot that is refused costs only its own result."""
    _ = model.kind, [code.load() for code in model.users_code]  # any fault there is the whole job's
    answers, taken = {}, dict[int, tuple[Input, Terms]]()
    for row, (name, one) in enumerate(inputs):
        try:
            if isinstance(one, UserError):
                raise one
            terms = model.terms_for(one.header)
            require_memory(f"predicting for {name}", terms.memory(one.header.particles), None)
            taken[row] = one, terms
        except UserError as refusal:
            answers[row] = Answer(name, refusal=refusal)
    answers = {row: one for part in comm.allgather(answers) for row, one in part.items()}
    taken = {row: one for row, one in taken.items() if row not in answers}
    if not taken:
        return [answers[row] for row in sorted(answers)]

    def claim_files() -> dict[int, PosteriorFiles]:
        claimed = {}
        for row, (one, _) in taken.items():
            named = files.numbered(row + 1) if len(inputs) > 1 else files
            claimed[row] = named._replace(origin=digest(model.digest, one.open().digest))
            claimed[row].require_free()
        return claimed

    outputs = on_root(comm, claim_files) if files.wanted else {}
    memory = {row: terms.memory(one.header.particles) for row, (one, terms) in taken.items()}
    largest = max(memory, key=memory.__getitem__)
    require_memory("predicting", memory[largest] * (comm.rank < len(taken)), comm)
    _state_assumptions(model, [one for one, _ in taken.values()])
    geometry, particles = (
        taken[largest][1].geometry,
        [one.header.particles for one, _ in taken.values()],
    )
    assert geometry
    device = device_for_binning(device_choice, geometry, particles, comm)

    def answer(row: int) -> Answer:
        try:
            return Answer(inputs[row][0], model.predict_snapshot(taken[row][0].open(), device))
        except UserError as refusal:
            return Answer(inputs[row][0], refusal=refusal.with_traceback(None))

    answers |= zip(taken, map_over_ranks(comm, list(taken), answer, "predict"), strict=True)
    for row, output in outputs.items():
        if prediction := answers[row].prediction:
            on_root(comm, partial(output.write, prediction))
    return [answers[row] for row in sorted(answers)]


def predict_table(model: Model, path: Path) -> list[Answer]:
    """An answer for each row of a table of summaries."""
    columns, simulations = read_columns(path)
    answers = []
    for row, simulation in enumerate(simulations):
        name = f"{path}[{simulation}]"
        try:
            values = {column: float(values[row]) for column, values in columns.items()}
            answers.append(Answer(name, model.predict_summaries(values)))
        except UserError as refusal:
            answers.append(Answer(name, refusal=UserError(f"{name}: {refusal}")))
    return answers


def _state_assumptions(model: Model, inputs: list[Input]) -> None:
    ranges = model.description.ranges
    unstated = [
        f"{name} = {ranges[name][0]:.4g}"
        for name in ("redshift", "h", "n_s")
        if name in ranges
        and ranges[name][0] == ranges[name][1]
        and any(name not in one.header.parameters for one in inputs)
    ]
    if unstated:
        log.info("where a header is silent, the model assumes %s", ", ".join(unstated))
