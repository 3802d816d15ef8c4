"""A fitted estimator with calibrated errors and a record of what it was trained on."""

from __future__ import annotations

import json
import math
import os
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.files import check_stamp, replacing, stamp
from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube, reduce_to_cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.prediction import Prediction, as_prediction
from hpcosmo.estimators.protocol import Estimator, State, TrainingJob, estimator_class
from hpcosmo.estimators.settings import ESTIMATORS
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.snapshots.opening import open_snapshot
from hpcosmo.snapshots.snapshot import Snapshot
from hpcosmo.snapshots.survey import Entry, entry_of

FORMAT_VERSION = 1
MODELS_FOLDER = "models"


class Description(Settings):
    """The part of a model file that is not arrays."""

    estimator: str
    targets: list[str]
    geometry: Geometry
    recipe: dict[str, Any]  # the dataset's fingerprint, the split and the estimator's settings
    ranges: dict[str, tuple[float, float]]  # of the training cubes' parameters
    particles: tuple[int, int]  # likewise; 0 for ready-made grids
    error_scale: tuple[float, ...] = ()  # calibrated error over the estimator's own
    validation_error: tuple[float, ...] = ()  # rms, in units of the training labels' spread


@dataclass(frozen=True)
class Model:
    description: Description
    state: State

    @cached_property
    def estimator(self) -> Estimator:
        name = self.description.estimator
        settings = ESTIMATORS[name][2](**self.description.recipe[name])
        return estimator_class(name)(self.state, settings, self.description.geometry)

    @classmethod
    def fit(cls, name: str, job: TrainingJob, settings: Settings, recipe: dict[str, Any]) -> Model:
        """Fit on the training cubes, then scale the errors to the validation cubes. Collective."""
        dataset, (train, validation, _) = job.dataset, job.split
        description = Description(
            estimator=name,
            targets=job.targets,
            geometry=dataset.geometry,
            recipe=recipe,
            ranges={
                key: (row[train].min(), row[train].max()) for key, row in dataset.parameters.items()
            },
            particles=(dataset.particles[train].min(), dataset.particles[train].max()),
        )
        model = cls(description, estimator_class(name).fit(job, settings))
        predict = model.estimator.predict
        estimates = map_over_ranks(
            job.comm, list(validation), lambda row: predict(dataset.cube(row)), f"calibrate {name}"
        )
        misses = np.array([estimate.values for estimate in estimates]) - job.labels[validation]
        pulls = [miss / estimate.errors for miss, estimate in zip(misses, estimates, strict=True)]
        # A scale measured on n cubes is itself uncertain, which widens the errors (Student's t).
        widening = np.sqrt(1 + 2 / len(validation))
        calibration = {
            "error_scale": tuple(widening * _rms(pulls)),
            "validation_error": tuple(_rms(misses) / job.labels[train].std(axis=0)),
        }
        return replace(model, description=description.model_copy(update=calibration))

    def predict_cube(self, cube: Cube) -> Prediction:
        values, errors, at_bound = self.estimator.predict(cube)
        errors = errors * np.array(self.description.error_scale)
        return as_prediction(self.description.targets, values, errors, at_bound)

    def predict(self, snapshot: Snapshot | str | os.PathLike[str]) -> Prediction:
        """Bin a snapshot as the training cubes were, and estimate its parameters."""
        if not isinstance(snapshot, Snapshot):
            snapshot = open_snapshot(snapshot)
        self.check(entry_of(snapshot))
        return self.predict_cube(reduce_to_cube(snapshot, self.description.geometry))

    def check(self, snapshot: Entry) -> None:
        """Refuse, from its header, a snapshot unlike those that the model was trained on."""
        trained, ranges = self.description.geometry, self.description.ranges
        box_size = snapshot.box_size

        def refuse(what: str, found: float, low: float, high: float) -> None:
            span = f"{low:.6g}" if math.isclose(low, high) else f"{low:.6g} to {high:.6g}"
            raise UserError(
                f"{snapshot.name}: its {what} is {found:.6g}, but the model was trained at {span}; "
                "train a model on cubes like it"
            )

        if not math.isclose(box_size, trained.box_size, rel_tol=1e-3):
            refuse("box size in Mpc/h", box_size, trained.box_size, trained.box_size)
        fewest, most = self.description.particles
        trained_grid = None if most else (trained.spectrum_mesh, trained.scheme)
        if snapshot.ready_grid != trained_grid:
            kind = "{}³ {} grids".format(*trained_grid) if trained_grid else "particles"
            raise UserError(
                f"{snapshot.name}: the model was trained on {kind}, and takes only those"
            )
        if not 0.98 * fewest <= snapshot.particles <= 1.02 * most:
            refuse("particle count", snapshot.particles, fewest, most)
        for name in ("redshift", "h"):
            found = snapshot.parameters.get(name)
            if found is not None and name in ranges and name not in self.description.targets:
                low, high = ranges[name]
                slack = 0.002 + 0.1 * (high - low)
                if not low - slack <= found <= high + slack:
                    refuse(name, found, low, high)

    def save(self, path: Path) -> None:
        header = json.dumps(stamp(FORMAT_VERSION) | {"model": self.description.as_dict()})
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, header=header, **self.state)


def load_model(path: str | os.PathLike[str], estimator: str | None = None) -> Model:
    """Load a model file, or from a run folder the named estimator or the best on validation."""
    path = Path(path)
    models = load_models(path) if path.is_dir() else [_load_file(path)]
    if not models:
        raise UserError(f"{path}: holds no models; make some with 'hpcosmo train'")
    by_name = {model.description.estimator: model for model in models}
    if estimator is None:
        learners = [model for name, model in by_name.items() if name != "prior_mean"]
        return min(learners or models, key=lambda model: sum(model.description.validation_error))
    if estimator not in by_name:
        raise UserError(f"{path}: has no '{estimator}' model; {suggest(estimator, by_name)}")
    return by_name[estimator]


def load_models(folder: Path) -> list[Model]:
    """The models in a run folder, or in its models folder."""
    folder = folder / MODELS_FOLDER if (folder / MODELS_FOLDER).is_dir() else folder
    paths = [folder / f"{name}.npz" for name in ESTIMATORS]
    return [_load_file(path) for path in paths if path.exists()]


def _load_file(path: Path) -> Model:
    try:
        with np.load(path, allow_pickle=False) as file:
            state = dict(file)
        header = json.loads(str(state.pop("header")))
    except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(
            f"{path}: is not an hpcosmo model; give a run folder, or a file from its models folder"
        ) from error
    check_stamp(path, header, FORMAT_VERSION)
    return Model(Description.checked(header["model"], path), state)


def _rms(rows: Any) -> np.ndarray:
    return np.sqrt(np.mean(np.square(rows), axis=0))
