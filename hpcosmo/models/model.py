"""A fitted estimator with calibrated errors and a record of what it was trained on."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube, reduce_to_cube
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob, estimator_class
from hpcosmo.estimators.scales import choose_offsets
from hpcosmo.estimators.settings import ESTIMATORS
from hpcosmo.models import outliers
from hpcosmo.models.applicability import Terms, terms_for, with_baryon_fraction
from hpcosmo.models.calibration import calibrate
from hpcosmo.models.description import Description
from hpcosmo.models.prediction import Prediction, as_prediction
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.snapshots.headers import Header, header_of
from hpcosmo.snapshots.opening import open_snapshot
from hpcosmo.snapshots.snapshot import Snapshot


@dataclass(frozen=True)
class Model:
    description: Description
    state: State

    @cached_property
    def settings(self) -> Settings:
        name = self.description.estimator
        return ESTIMATORS[name].settings(**self.description.recipe[name])

    @cached_property
    def estimator(self) -> Estimator:
        kind = estimator_class(self.description.estimator)
        return kind(self.state, self.settings, self.description.geometry)

    @property
    def preference(self) -> tuple[int, float]:
        """The least of a run's models is its default: the hybrid, or the best on validation."""
        name = self.description.estimator
        return (name == "prior_mean") - (name == "hybrid"), sum(self.description.validation_error)

    @classmethod
    def fit(cls, name: str, job: TrainingJob, settings: Settings, recipe: dict[str, Any]) -> Model:
        """Fit on the training cubes, then calibrate on the validation cubes. Collective."""
        dataset, (train, validation, _), kind = job.dataset, job.split, ESTIMATORS[name]
        labels = dataset.labels(job.targets)
        if kind.refined:
            job = replace(job, logarithms=choose_offsets(job.targets, labels))
        state = estimator_class(name).fit(job, settings)
        predict = estimator_class(name)(state, settings, dataset.geometry).predict
        estimates = map_over_ranks(
            job.comm, list(validation), lambda row: predict(job.cube(row)), f"calibrate {name}"
        )
        rehearsals = state.pop("left_out", None), state.pop("unseen_solver", None)
        calibration, errors = calibrate(job, estimates, *rehearsals, kind.refined)
        known = with_baryon_fraction(dataset.parameters)
        description = Description(
            estimator=name,
            targets=job.targets,
            geometry=dataset.geometry,
            recipe=recipe,
            ranges={key: (row[train].min(), row[train].max()) for key, row in known.items()},
            particles=(dataset.particles[train].min(), dataset.particles[train].max()),
            solvers=None if dataset.solvers is None else np.unique(dataset.solvers[train]).tolist(),
            calibration=calibration,
            validation_error=tuple(errors / labels[train].std(axis=0)),
        )
        return cls(description, state | ({} if name == "prior_mean" else outliers.learn(job)))

    def predict(
        self, snapshot: Snapshot | str | os.PathLike[str], device: Device = HOST
    ) -> Prediction:
        """Bin a snapshot as the training cubes were, and estimate its parameters."""
        if not isinstance(snapshot, Snapshot):
            snapshot = open_snapshot(snapshot)
        entry = header_of(snapshot)
        terms = terms_for(self.description, entry)
        require_memory(f"predicting for {entry.name}", self.memory_for(entry))
        cube = reduce_to_cube(snapshot, terms.geometry, device=device)
        cube = replace(cube, density=device.put(cube.density))
        if fault := outliers.complaint(self.state, cube, terms.volume):
            raise UserError(f"{entry.name}: {fault}")
        return self.predict_cube(cube, terms)

    def memory_for(self, snapshot: Header) -> int:
        """Bytes to bin and summarise a snapshot. One that the model cannot take is refused."""
        geometry = terms_for(self.description, snapshot).geometry
        return geometry.reduction_bytes(snapshot.particles) + geometry.summary_bytes

    def predict_cube(self, cube: Cube, terms: Terms | None = None) -> Prediction:
        """For a cube like those of training, unless `terms` say otherwise."""
        return self.calibrated(self.estimator.predict(cube), terms)

    def calibrated(self, estimate: Estimate, terms: Terms | None = None) -> Prediction:
        description, targets = self.description, self.description.targets
        terms = terms or Terms(description.geometry)
        values, covariance, beyond = description.calibration.apply(estimate, terms.volume)
        scale = np.abs(values + (np.array(targets) == "redshift"))
        covariance += np.diag((terms.relative_errors * scale) ** 2)
        low, high = np.transpose([description.ranges[name] for name in targets])
        at_edge = np.minimum(values - low, high - values) < np.sqrt(covariance.diagonal())
        return as_prediction(targets, values, covariance, at_edge | beyond | estimate.at_bound)
