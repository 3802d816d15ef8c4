"""The double-basis estimator on cubes: the mean of its estimates for the sub-cubes."""

from functools import partial

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.curves import fit_curve
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob
from hpcosmo.estimators.settings import DoubleBasisSettings
from hpcosmo.parallel.team import Team
from hpcosmo.sets import streaming
from hpcosmo.sets.random_features import RandomFeatures


class DoubleBasis(Estimator):
    def __init__(self, state: State, settings: DoubleBasisSettings, geometry: Geometry) -> None:
        functions = geometry.coefficients_shape[1]
        features = RandomFeatures(functions, settings.features, int(state["seed"]))
        self._predict = partial(
            streaming.predict, features, float(state["bandwidth"]), state["weights"]
        )

    @staticmethod
    def fit(job: TrainingJob, settings: DoubleBasisSettings) -> State:
        dataset, labels = job.dataset, job.labels
        sets = dataset.geometry.coefficients_shape[0]

        def read(cube: int) -> streaming.Rows:
            return dataset.coefficients(cube), np.tile(labels[cube], (sets, 1))

        def calibrated_error(predictions: np.ndarray, _: np.ndarray) -> float:
            """Averaging keeps ridge's shrinkage, so the error counts once that is undone."""
            cubes = job.split.validation
            means = predictions.reshape(len(cubes), sets, -1).mean(axis=1)
            misses = [
                fit_curve(raw, truth, dataset.simulation[cubes])[1] - truth
                for raw, truth in zip(means.T, labels[cubes].T, strict=True)
            ]
            return float(np.mean(np.abs(misses).T / labels[job.split.train].std(axis=0)))

        ridge = streaming.StreamedRidge(
            *(settings.features, settings.bandwidth, settings.penalty, job.seed, calibrated_error),
            team=Team(job.comm),
            device=str(job.device),
        )
        training, validation = ([partial(read, cube) for cube in part] for part in job.split[:2])
        fit = ridge.fit(training, validation, job.checkpoint)
        return {
            name: np.array(value) for name, value in (fit._asdict() | {"seed": job.seed}).items()
        }

    def predict(self, cube: Cube) -> Estimate:
        if cube.coefficients is None:
            raise UserError("the double-basis estimator needs cubes with sets; see binning.sets")
        return Estimate(self._predict(cube.coefficients).mean(axis=0))
