"""The evaluate stage: each model's predictions for the test cubes and checks, and metrics.json."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import stamp, write_json
from hpcosmo.core.progress import log
from hpcosmo.dataset.phases import sharing_phases
from hpcosmo.dataset.reader import Dataset, open_dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.registry import TrainingSettings
from hpcosmo.models.applicability import terms_for_cubes
from hpcosmo.models.files import load_models
from hpcosmo.models.model import Model
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.device import local_device
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.recipes import require_same_data
from hpcosmo.pipeline.scoring import Scorer
from hpcosmo.pipeline.train import split_cubes
from hpcosmo.report.metrics import Outcome, Results, scores_of

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

FORMAT_VERSION = 1


@dataclass(frozen=True)
class _Trained:
    """A model with the cubes that it was trained and is tested on."""

    name: str
    model: Model
    dataset: Dataset
    split: Split


def evaluate(
    folder: RunFolder, device_choice: str, comm: Intracomm, code: Sequence[object] = ()
) -> Results:
    """Score the folder's models, reusing stored predictions. Collective."""
    scorer = Scorer(folder, comm, local_device(comm, device_choice))
    own, test, training = _open_run(folder, "", code, comm), [], []
    for one in own:
        outcome = partial(scorer.outcome, one.name, one.model, one.dataset)
        test.append(outcome(one.split.test, with_spread=True))
        if "redshift" in one.model.description.targets and one.model.role != "baseline":
            training.append(outcome(one.split.train[: len(one.split.test)], "training"))
    others = [
        one
        for path in on_root(
            comm, lambda: sorted(filter(lambda p: p.is_dir(), folder.beside.glob("*")))
        )
        for one in _open_run(RunFolder(path), f"{path.name}: ", code, comm)
        if one.model.description.targets == test[0].targets and one.model.role != "baseline"
    ]
    beside = [scorer.outcome(one.name, one.model, one.dataset, one.split.test) for one in others]
    checks = {}
    for path in on_root(comm, lambda: sorted(folder.checks.glob("[!.]*.h5"))):
        if outcomes := _score_check(scorer, own + others, open_dataset(path)):
            checks[path.stem] = outcomes
    metrics = stamp(FORMAT_VERSION) | {
        "estimators": scores_of(test),
        "test_cubes": len(test[0].cubes),
        "checks": {
            name: {"cubes": len(outcomes[0].cubes), "estimators": scores_of(outcomes)}
            for name, outcomes in checks.items()
        },
        "settings": {outcome.name: outcome.model.description.recipe for outcome in test},
    }
    on_root(comm, partial(write_json, folder.metrics, metrics))
    return Results(own[0].dataset, test, training, checks, beside)


def _open_run(
    folder: RunFolder, prefix: str, code: Sequence[object], comm: Intracomm
) -> list[_Trained]:
    models = on_root(comm, partial(load_models, folder.root))
    if not models:
        raise UserError(f"{folder.root}: holds no models; make some with 'hpcosmo train'")
    dataset = open_dataset(folder.dataset)
    simulation, trained = dataset.independent_simulations(comm), []
    for model in models:
        name, recipe = model.description.estimator, model.description.recipe
        require_same_data(folder.model(name), recipe, dataset)
        # Models that record no contents were split by the snapshots' names alone.
        if "contents" not in recipe and not np.array_equal(simulation, dataset.simulation):
            raise UserError(
                f"{folder.model(name)}: its test cubes may share their phases with its training "
                "cubes, so its scores would not be honest; train into another folder"
            )
        split = split_cubes(simulation, TrainingSettings(**recipe["training"]))
        trained.append(_Trained(prefix + name, replace(model, code=tuple(code)), dataset, split))
    return trained


def _score_check(scorer: Scorer, models: list[_Trained], check: Dataset) -> list[Outcome]:
    """A model that cannot take the check's cubes is left out of it, with a warning."""
    usable = []
    for one in models:
        try:
            if missing := set(one.model.description.targets) - check.parameters.keys():
                raise UserError(f"{check.path}: has no labels for {', '.join(sorted(missing))}")
            usable.append(
                (one, terms_for_cubes(one.model.description, one.model.kind.reads, check))
            )
        except UserError as error:
            log.warning("not scoring %s: %s", one.name, error)
    cubes = _unseen_cubes(check, [one for one, _ in usable], scorer.comm) if usable else []
    part = f"check {check.path.stem}"
    return [
        scorer.outcome(one.name, one.model, check, np.array(cubes), part, terms)
        for one, terms in usable
        if cubes
    ]


def _unseen_cubes(check: Dataset, models: list[_Trained], comm: Intracomm) -> list[int]:
    """The check's cubes, less those with the phases of a cube that a model learnt from."""
    phases, seen = check.phases_of(np.arange(len(check)), comm), set()
    for one in {id(one.dataset): one for one in models}.values():
        learnt = np.concatenate([one.split.train, one.split.validation])
        seen |= set(sharing_phases(phases, one.dataset.phases_of(learnt, comm))[:, 0].tolist())
    if seen:
        log.warning(
            "%s: not scoring %d of its %d cubes, which share their phases with training cubes",
            check.path,
            len(seen),
            len(check),
        )
    return [cube for cube in range(len(check)) if cube not in seen]
