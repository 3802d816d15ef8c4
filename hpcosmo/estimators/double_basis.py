"""The double-basis estimator on cubes: the mean of its estimates for the sub-cubes."""

from functools import partial

import numpy as np

from hpcosmo.compute.devices import to_host
from hpcosmo.core.errors import UserError
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.subcubes import block_means
from hpcosmo.estimators.curves import fit_curve
from hpcosmo.estimators.protocol import Estimate, Estimator, State, TrainingJob
from hpcosmo.estimators.settings import DoubleBasisSettings
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.teams import Team
from hpcosmo.sets import streaming
from hpcosmo.sets.random_features import RandomFeatures

_CORRECTING_CUBES = 256


class DoubleBasis(Estimator):
    def __init__(self, state: State, settings: DoubleBasisSettings, geometry: Geometry) -> None:
        functions = geometry.coefficients_shape[1]
        features = RandomFeatures(functions, settings.features, int(state["seed"]))
        fit = float(state["bandwidth"]), state["weights"]
        self._predict = partial(streaming.predict, features, *fit)
        self._per_side, self._correction = geometry.sets or 0, state.get("correction")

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
        state = {name: np.array(value) for name, value in fit._asdict().items()}
        state["seed"] = np.array(job.seed)
        if settings.use_masses:
            plain = DoubleBasis(state, settings, dataset.geometry)
            cubes = np.random.default_rng(job.seed).permutation(job.split.train)[:_CORRECTING_CUBES]
            found = map_over_ranks(
                job.comm, list(cubes), lambda n: plain._terms(dataset.cube(n)), "masses"
            )
            terms, truth = np.concatenate(found, axis=1), labels[cubes].repeat(sets, axis=0).T
            state["correction"] = np.array(
                [np.linalg.lstsq(*pair)[0] for pair in zip(terms, truth, strict=True)]
            )
        return state

    def predict(self, cube: Cube) -> Estimate:
        means = self._terms(cube).mean(axis=1)
        plain = means[:, 0]
        corrected = plain if self._correction is None else (means * self._correction).sum(axis=1)
        return Estimate(corrected, plain=plain)

    def _terms(self, cube: Cube) -> np.ndarray:
        """By (target, sub-cube, term): a quadratic's, in the estimate and the ln of the mass.

        The estimator sees each sub-cube's particles as a distribution, and so not their number.
        An overdense sub-cube is ahead of its time, and the quadratic takes that scatter out.
        """
        if cube.coefficients is None:
            raise UserError("the double-basis estimator needs cubes with sets; see binning.sets")
        masses = block_means(to_host(cube.density), self._per_side).ravel()
        x, y = np.broadcast_arrays(self._predict(cube.coefficients).T, np.log(masses + 0.01))
        return np.stack([x, y, x * x, x * y, y * y, np.ones_like(x)], axis=-1)
