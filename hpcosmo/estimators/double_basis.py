"""The double-basis estimator on cubes: the mean of its estimates for the sub-cubes."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from pydantic import Field, PositiveFloat

from hpcosmo.compute.devices import to_host
from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import Settings
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.subcubes import block_means
from hpcosmo.estimators.curves import fit_curve
from hpcosmo.estimators.estimator import Cost, Estimate, Estimator, Workload
from hpcosmo.estimators.job import State, TrainingJob
from hpcosmo.parallel.teams import Team
from hpcosmo.sets.sizes import memory_for_ridge

_CORRECTING_CUBES = 256
_SECONDS_PER_OPERATION = 5e-12  # in matrix products, on one core


class DoubleBasisSettings(Settings):
    features: int = Field(default=20_000, ge=1, le=200_000)
    bandwidth: PositiveFloat | None = None  # δ; chosen on the validation cubes if not given
    penalty: PositiveFloat | None = None  # λ; likewise
    use_masses: bool = True  # correct each sub-cube's estimate for its mass; the paper does not


class DoubleBasis(Estimator):
    Settings = DoubleBasisSettings
    reads = ("density", "sets")
    refined = True

    @classmethod
    def by_default(cls, geometry: Geometry | None) -> bool:
        return bool(geometry and geometry.sets)

    @classmethod
    def cost(cls, settings: DoubleBasisSettings, work: Workload) -> Cost:
        (sets, functions), features = work.geometry.coefficients_shape, settings.features
        sums = work.training_cubes * sets * features * (features + 2 * functions)
        return Cost(
            memory=memory_for_ridge(features, functions),
            seconds=(sums + 3 * features**3) * _SECONDS_PER_OPERATION,
            smaller=lambda share: f"{int(features * share)} features",
        )

    @classmethod
    def fit(cls, job: TrainingJob, settings: DoubleBasisSettings) -> State:
        from hpcosmo.sets import streaming

        dataset, labels, (train, validation, _) = job.dataset, job.labels, job.split
        sets = dataset.geometry.coefficients_shape[0]

        def read(cube: int) -> streaming.Rows:
            return dataset.coefficients(cube), np.tile(labels[cube], (sets, 1))

        def calibrated_error(predictions: np.ndarray, _: np.ndarray) -> float:
            """Averaging keeps ridge's shrinkage, so the error counts once that is undone."""
            means = predictions.reshape(len(validation), sets, -1).mean(axis=1)
            misses = [
                fit_curve(raw, truth, job.simulations_of(validation))[1] - truth
                for raw, truth in zip(means.T, labels[validation].T, strict=True)
            ]
            return float(np.mean(np.abs(misses).T / labels[train].std(axis=0)))

        ridge = streaming.StreamedRidge(
            settings.features,
            settings.bandwidth,
            settings.penalty,
            job.seed,
            calibrated_error,
            team=Team(job.comm),
            device=str(job.device),
        )
        fit = ridge.fit(
            [partial(read, cube) for cube in train],
            [partial(read, cube) for cube in validation],
            job.checkpoint,
        )
        state = {name: np.array(value) for name, value in fit._asdict().items()}
        state["seed"] = np.array(job.seed)
        if settings.use_masses:
            state["correction"] = cls(state, settings, dataset.geometry)._fit_correction(job)
        return state

    def _fit_correction(self, job: TrainingJob) -> np.ndarray:
        """The weights of `_terms` by (target, term), by least squares on some training cubes."""
        cubes = np.random.default_rng(job.seed).permutation(job.split.train)[:_CORRECTING_CUBES]
        terms = np.concatenate(job.map(self._terms, cubes, "masses"), axis=1)
        truth = job.labels[cubes].repeat(self.geometry.coefficients_shape[0], axis=0).T
        return np.array([np.linalg.lstsq(x, y)[0] for x, y in zip(terms, truth, strict=True)])

    @cached_property
    def _regression(self) -> Callable[[np.ndarray], np.ndarray]:
        """From coefficients by (sub-cube, function) to estimates by (sub-cube, target)."""
        from hpcosmo.sets import streaming
        from hpcosmo.sets.random_features import RandomFeatures

        state, functions = self.state, self.geometry.coefficients_shape[1]
        features = RandomFeatures(functions, self.settings.features, int(state["seed"]))
        return partial(streaming.predict, features, float(state["bandwidth"]), state["weights"])

    def predict(self, cube: Cube) -> Estimate:
        means = self._terms(cube).mean(axis=1)
        plain = means[:, 0]
        if "correction" not in self.state:
            return Estimate(plain)
        return Estimate((means * self.state["correction"]).sum(axis=1), plain=plain)

    def _terms(self, cube: Cube) -> np.ndarray:
        """By (target, sub-cube, term): a quadratic's, in the estimate and the ln of the mass.

        The estimator sees each sub-cube's particles as a distribution, and so not their number.
        An overdense sub-cube is ahead of its time, and the quadratic takes that scatter out.
        """
        if cube.coefficients is None:
            raise UserError("the double-basis estimator needs cubes with sets; see binning.sets")
        masses = block_means(to_host(cube.density), self.geometry.sets or 0).ravel()
        x, y = np.broadcast_arrays(self._regression(cube.coefficients).T, np.log(masses + 0.01))
        return np.stack([x, y, x * x, x * y, y * y, np.ones_like(x)], axis=-1)
