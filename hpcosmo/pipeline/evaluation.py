"""The evaluate stage: each model's predictions for the test cubes, and metrics.json."""

from __future__ import annotations

import json
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import stamp, write_json
from hpcosmo.dataset.reader import Dataset, open_dataset
from hpcosmo.estimators.model import Model, load_models
from hpcosmo.estimators.settings import TrainingSettings
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.training import split_cubes
from hpcosmo.report.metrics import Outcome, score

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

FORMAT_VERSION = 1
_SPREAD_CUBES = 4  # test cubes that are run through all 48 symmetries


def evaluate(folder: RunFolder, comm: Intracomm) -> tuple[Dataset, list[Outcome]]:
    """Score the folder's models, reusing stored predictions. Collective."""
    models = on_root(comm, partial(load_models, folder.root))
    if not models:
        raise UserError(f"{folder.root}: holds no models; make some with 'hpcosmo train'")
    dataset = open_dataset(folder.dataset)
    outcomes = [_outcome(model, dataset, folder, comm) for model in models]
    metrics = stamp(FORMAT_VERSION) | {
        "estimators": {outcome.name: score(outcome) for outcome in outcomes},
        "test_cubes": len(outcomes[0].cubes),
        "settings": {outcome.name: outcome.model.description.recipe for outcome in outcomes},
    }
    on_root(comm, partial(write_json, folder.metrics, metrics))
    return dataset, outcomes


def _outcome(model: Model, dataset: Dataset, folder: RunFolder, comm: Intracomm) -> Outcome:
    description = model.description
    if description.recipe["dataset"] != dataset.fingerprint:
        raise UserError(f"{folder.dataset}: is not the dataset that the models were trained on")
    path = folder.predictions(description.estimator)
    stored = on_root(comm, lambda: path.exists() and json.loads(path.read_text()))
    if not stored:
        stored = stamp(FORMAT_VERSION) | _predict_test_cubes(model, dataset, comm)
        on_root(comm, partial(write_json, path, stored))
    arrays = {name: np.array(stored[name]) for name in ("cubes", "truth", "values", "errors")}
    return Outcome(model, **arrays, spread=stored["spread"])


def _predict_test_cubes(model: Model, dataset: Dataset, comm: Intracomm) -> dict[str, Any]:
    description, estimator = model.description, model.estimator
    settings = TrainingSettings(**description.recipe["training"])
    cubes = split_cubes(dataset.simulation, settings).test

    def predict(index: int) -> tuple[list[dict[str, Any]], np.ndarray | None]:
        cube = dataset.cube(index)
        spread = estimator.spread(cube) if index in cubes[:_SPREAD_CUBES] else None
        return list(model.predict_cube(cube).values()), spread

    results = map_over_ranks(comm, cubes.tolist(), predict, f"test {description.estimator}")
    spreads = np.array([spread for _, spread in results if spread is not None])
    return {
        "targets": description.targets,
        "cubes": cubes,
        "truth": dataset.labels(description.targets)[cubes],
        "values": [[entry["value"] for entry in row] for row, _ in results],
        "errors": [[entry["error"] for entry in row] for row, _ in results],
        "spread": _spread(spreads) if len(spreads) else {},
    }


def _spread(estimates: np.ndarray) -> dict[str, list[float]]:
    """Standard deviations per target, of estimates by (cube, sub-cube, symmetry, target)."""
    axes = {"sub-cubes": 1, "symmetries": 2}
    return {
        name: estimates.std(axis=axis, ddof=1).mean(axis=(0, 1)).tolist()
        for name, axis in axes.items()
        if estimates.shape[axis] > 1
    }
