"""Estimating the parameters of users' snapshots."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.models.applicability import terms_for
from hpcosmo.models.files import SHIPPED, is_model, load_model, resolve_model
from hpcosmo.models.model import Model
from hpcosmo.models.prediction import Prediction, write_samples
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.device import device_for_binning
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.snapshots.headers import Header, read_headers
from hpcosmo.snapshots.opening import ReadOptions

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def predict_paths(
    paths: Sequence[str],
    estimator: str | None,
    options: ReadOptions,
    samples: Path | None,
    device_choice: str,
    comm: Intracomm,
) -> list[tuple[str, Prediction]]:
    """With the snapshots' names. Every header is checked against the model before any is binned.

    The first path may name a model; the rest are snapshots.
    """
    first = resolve_model(paths[0])
    named = is_model(first) or RunFolder(first).config.exists()
    model = load_model(first if named else None, estimator)
    if not paths[named:]:
        raise UserError(f"{paths[0]}: is a model; name the snapshots after it")
    log.info(
        "using the %s model of %s", model.description.estimator, paths[0] if named else SHIPPED
    )
    entries = read_headers(paths[named:], options, comm)
    memory = max(map(model.memory_for, entries))
    require_memory("predicting", memory * (comm.rank < len(entries)), comm)
    roots = _sample_roots(samples, entries) if samples else []
    _state_assumptions(model, entries)
    largest = max(entries, key=model.memory_for)
    geometry = terms_for(model.description, largest).geometry
    device = device_for_binning(device_choice, geometry, [one.particles for one in entries], comm)
    predictions = map_over_ranks(
        comm, entries, lambda one: model.predict(one.open(), device), "predict"
    )
    for root, prediction in zip(roots, predictions, strict=False):
        on_root(comm, partial(write_samples, root, prediction))
    return [(entry.name, found) for entry, found in zip(entries, predictions, strict=True)]


def _sample_roots(root: Path, entries: list[Header]) -> list[Path]:
    """ROOT, or ROOT-1, ROOT-2, …: GetDist would merge ROOT_1 and ROOT_2 as chains of one run."""
    roots = [Path(f"{root}-{number + 1}") for number in range(len(entries))]
    roots = roots if len(roots) > 1 else [root]
    for one in roots:
        if Path(f"{one}.txt").exists() and not Path(f"{one}.paramnames").exists():
            raise UserError(
                f"{one}.txt: holds no samples, and would be overwritten; choose another root"
            )
    return roots


def _state_assumptions(model: Model, entries: list[Header]) -> None:
    ranges = model.description.ranges
    unstated = [
        f"{name} = {ranges[name][0]:.4g}"
        for name in ("redshift", "h", "n_s")
        if name in ranges
        and ranges[name][0] == ranges[name][1]
        and any(name not in entry.parameters for entry in entries)
    ]
    if unstated:
        log.info("where a header is silent, the model assumes %s", ", ".join(unstated))
