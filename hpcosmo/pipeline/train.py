"""The train stage: fit, calibrate and save each estimator that the folder still lacks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.files import link, write_json
from hpcosmo.core.progress import log
from hpcosmo.core.settings import require_same_settings
from hpcosmo.dataset.layout import Blueprint
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import Split, split_by_simulation
from hpcosmo.estimators.likelihood.estimator import check_likelihood
from hpcosmo.estimators.protocol import State, TrainingJob
from hpcosmo.estimators.settings import ESTIMATORS, TrainingSettings, wanted_estimators
from hpcosmo.models.files import load_model, save_model
from hpcosmo.models.model import Model
from hpcosmo.parallel.resources import keep_freed_memory, require_memory
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline import cost
from hpcosmo.pipeline.config import Config, merged, override, read_tables, write_config
from hpcosmo.pipeline.device import local_device, require_room_to_train, room_on
from hpcosmo.pipeline.folder import RunFolder

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_DATA_SECTIONS = ("suite", "checks", "prior", "binning")


def training_config(
    dataset: Dataset, folder: RunFolder, source: str | None, overrides: Sequence[str]
) -> Config:
    """The dataset's settings, changed in turn by the folder's, `source` and the overrides."""
    tables = _settings_of(dataset)
    if folder.config.exists():
        tables = merged(tables, read_tables(str(folder.config)))
    if source:
        tables = merged(tables, read_tables(source))
    return override(tables, overrides, None, source or "the settings")


def _settings_of(dataset: Dataset) -> dict[str, Any]:
    if "suite" not in dataset.settings:
        return dataset.settings
    return merged(dataset.settings, {"suite": {"vary_solver": dataset.solvers is not None}})


def split_cubes(simulation: np.ndarray, settings: TrainingSettings) -> Split:
    fractions = settings.test_fraction, settings.validation_fraction
    return split_by_simulation(simulation, *fractions, settings.seed)


def plan_training(config: Config, cubes: Dataset | Blueprint, comm: Intracomm) -> list[str]:
    """The estimators to train. Raises now what training them would raise later. Collective."""
    geometry, parameters, simulation = cubes.geometry, cubes.parameters, cubes.simulation
    training = config.training
    train = split_cubes(simulation, training).train
    for name in training.targets:
        if name not in parameters:
            raise UserError(f"no parameter '{name}' to train on; {suggest(name, parameters)}")
        if not np.ptp(parameters[name][train]) > 0:
            raise UserError(f"{name} does not vary among the cubes; drop it from training.targets")
    names = wanted_estimators(training, bool(geometry.sets))
    if "double_basis" in names and not geometry.sets:
        raise UserError(
            "the double-basis estimator needs a dataset with sets of particles; make one with "
            "'--set binning.sets=8', or with 'preprocess --sets 8'"
        )
    if "likelihood" in names:
        try:
            check_likelihood(config.likelihood, geometry, training.targets, parameters)
        except UserError as error:
            if training.estimators:
                raise
            log.info("leaving out the likelihood: %s", error)
            names.remove("likelihood")
    device = local_device(comm, config.runtime.device)
    require_room_to_train(config, names, geometry, room_on(device, comm), comm.size)
    for name in names:
        memory = cost.training_memory(config, name, geometry, comm.size)
        require_memory(f"training {name}", memory * (device.type == "cpu"), comm)
    return names


def check_resumable(config: Config, fingerprint: str, folder: RunFolder) -> None:
    """Refuse a folder that holds models, or unfinished ones, from other settings or data."""
    for name in ESTIMATORS:
        recipe = _recipe(config, fingerprint, name)
        if (path := folder.model(name)).exists():
            require_same_settings(path, load_model(path).description.recipe, recipe)
        elif (path := folder.checkpoint(name)).exists():
            require_same_settings(
                path, json.loads(folder.checkpoint_recipe(name).read_text()), recipe
            )


def train_estimators(
    config: Config, names: list[str], dataset: Dataset, folder: RunFolder, comm: Intracomm
) -> None:
    """Collective. `names` are from `plan_training`."""
    training = config.training
    split, summaries = split_cubes(dataset.simulation, training), dict[int, np.ndarray]()

    device = local_device(comm, config.runtime.device)
    keep_freed_memory()

    def fitted(name: str) -> State:
        return on_root(comm, lambda: load_model(folder.model(name)).state)

    for name in on_root(comm, lambda: _claim(config, dataset, folder, names)):
        log.info("fitting %s", name)
        recipe, checkpoint = _recipe(config, dataset.fingerprint, name), folder.checkpoint(name)
        on_root(comm, partial(write_json, folder.checkpoint_recipe(name), recipe))
        job = TrainingJob(
            *(dataset, split, training.targets, training.seed, comm, checkpoint, config.runtime),
            *(device, fitted, summaries),
            gpu_bytes=room_on(device, comm),
        )
        model = Model.fit(name, job, config.estimator_settings(name), recipe)
        on_root(comm, partial(_keep, model, folder))


def _recipe(config: Config, fingerprint: str, name: str) -> dict[str, Any]:
    """All that decides a model."""
    training = config.training.model_dump(exclude={"estimators"})
    settings = config.estimator_settings(name).as_dict()
    return {"dataset": fingerprint, "training": training, name: settings}


def _claim(config: Config, dataset: Dataset, folder: RunFolder, names: list[str]) -> list[str]:
    """Make the folder this job's, and list the estimators that it lacks."""
    check_resumable(config, dataset.fingerprint, folder)
    if not folder.dataset.exists():
        link(folder.dataset, dataset.path)
    elif Dataset(folder.dataset).fingerprint != dataset.fingerprint:
        raise UserError(f"{folder.root}: belongs to another dataset; choose another output")
    # The dataset's own record stands for how it was made.
    tables = config.model_dump(mode="json", exclude_none=True, exclude=set(_DATA_SECTIONS))
    made_by = {name: one for name, one in _settings_of(dataset).items() if name in _DATA_SECTIONS}
    write_config(folder.config, made_by | tables)
    return [name for name in names if not folder.model(name).exists()]


def _keep(model: Model, folder: RunFolder) -> None:
    name = model.description.estimator
    save_model(model, folder.model(name))
    folder.checkpoint(name).unlink(missing_ok=True)
    folder.checkpoint_recipe(name).unlink()
    with suppress(OSError):
        folder.checkpoint(name).parent.rmdir()
