"""The evaluate stage: each model's predictions for the test cubes and checks, and metrics.json."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import stamp, write_json
from hpcosmo.core.progress import log
from hpcosmo.dataset.reader import Dataset, open_dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.settings import TrainingSettings
from hpcosmo.models.applicability import terms_for_cubes
from hpcosmo.models.files import load_models
from hpcosmo.models.model import Model
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.device import local_device
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.scoring import Scorer
from hpcosmo.pipeline.train import split_cubes
from hpcosmo.report.metrics import Outcome, Results, score

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

FORMAT_VERSION = 1

Models = dict[str, Model]


def evaluate(folder: RunFolder, device_choice: str, comm: Intracomm) -> Results:
    """Score the folder's models, reusing stored predictions. Collective."""
    scorer = Scorer(folder, comm, local_device(comm, device_choice))
    dataset, models = _open_run(folder, "", comm)
    test, training, beside = [], [], []
    for name, model in models.items():
        split = _split(model, dataset)
        test.append(scorer.outcome(name, model, dataset, split.test, with_spread=True))
        if "redshift" in model.description.targets and name != "prior_mean":
            cubes = split.train[: len(split.test)]
            training.append(scorer.outcome(name, model, dataset, cubes, "training"))
    for other in on_root(
        comm, lambda: sorted(filter(lambda p: p.is_dir(), folder.beside.glob("*")))
    ):
        theirs, their_models = _open_run(RunFolder(other), f"{other.name}: ", comm)
        for name, model in their_models.items():
            if model.description.targets == test[0].targets and not name.endswith("prior_mean"):
                models[name] = model
                beside.append(scorer.outcome(name, model, theirs, _split(model, theirs).test))
    checks = _score_checks(scorer, models, folder)
    metrics = stamp(FORMAT_VERSION) | {
        "estimators": _scores(test),
        "test_cubes": len(test[0].cubes),
        "checks": {
            name: {"cubes": len(outcomes[0].cubes), "estimators": _scores(outcomes)}
            for name, outcomes in checks.items()
        },
        "settings": {outcome.name: outcome.model.description.recipe for outcome in test},
    }
    on_root(comm, partial(write_json, folder.metrics, metrics))
    return Results(dataset, test, training, checks, beside)


def _open_run(folder: RunFolder, prefix: str, comm: Intracomm) -> tuple[Dataset, Models]:
    models = on_root(comm, partial(load_models, folder.root))
    if not models:
        raise UserError(f"{folder.root}: holds no models; make some with 'hpcosmo train'")
    dataset = open_dataset(folder.dataset)
    if any(model.description.recipe["dataset"] != dataset.fingerprint for model in models):
        raise UserError(f"{folder.dataset}: is not the dataset that the models were trained on")
    return dataset, {prefix + model.description.estimator: model for model in models}


def _split(model: Model, dataset: Dataset) -> Split:
    settings = TrainingSettings(**model.description.recipe["training"])
    return split_cubes(dataset.simulation, settings)


def _score_checks(scorer: Scorer, models: Models, folder: RunFolder) -> dict[str, list[Outcome]]:
    """A model that cannot take a check's cubes is left out of it, with a warning."""
    checks: dict[str, list[Outcome]] = {}
    for path in on_root(scorer.comm, lambda: sorted(folder.checks.glob("[!.]*.h5"))):
        dataset = open_dataset(path)
        for name, model in models.items():
            try:
                if missing := set(model.description.targets) - dataset.parameters.keys():
                    raise UserError(f"{path}: has no labels for {', '.join(sorted(missing))}")
                terms = terms_for_cubes(model.description, str(path), dataset.geometry)
            except UserError as error:
                log.warning("not scoring %s: %s", name, error)
                continue
            cubes, part = np.arange(len(dataset)), f"check {path.stem}"
            outcome = scorer.outcome(name, model, dataset, cubes, part, terms)
            checks.setdefault(path.stem, []).append(outcome)
    return checks


def _scores(outcomes: list[Outcome]) -> dict[str, dict[str, dict[str, float]]]:
    return {outcome.name: score(outcome) for outcome in outcomes}
