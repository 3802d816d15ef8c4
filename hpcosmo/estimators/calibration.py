"""Turning an estimator's raw output into values and a covariance that cover as they claim."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import eigh

from hpcosmo.core.settings import Settings
from hpcosmo.estimators.curves import Knots, apply_curve, fit_curve
from hpcosmo.estimators.protocol import Estimate, TrainingJob
from hpcosmo.estimators.scales import from_learnt, slopes

Matrix = list[list[float]]

_LEAST_RESPONSE = 0.1  # of an estimate to the truth, below which shrinkage is not undone further


class LabelSpread(Settings):
    """The training labels, as the Gaussian that estimates are drawn towards."""

    mean: list[float]
    covariance: Matrix
    reach: float  # the largest distance of a training label

    @classmethod
    def of(cls, labels: np.ndarray) -> Self:
        covariance = np.atleast_2d(np.cov(labels.T))
        covariance += 1e-9 * np.diag(np.diag(covariance))  # targets may determine each other
        spread = cls(mean=labels.mean(axis=0).tolist(), covariance=covariance.tolist(), reach=0)
        return spread.model_copy(update={"reach": max(map(spread.distance, labels))})

    def distance(self, values: np.ndarray) -> float:
        apart = values - self.mean
        return float(np.sqrt(apart @ np.linalg.solve(self.covariance, apart)))


class Calibration(Settings):
    """Everything is on the learnt scales, and measured on the validation simulations."""

    offsets: list[float | None]
    curves: list[Knots]
    covariance: Matrix  # of the misses, in units of the estimator's own errors
    systematic: Matrix | None = None  # the part that whole families of solvers share
    labels: LabelSpread | None = None
    relative_errors: list[float] | None = None  # rms, with 1 + z as the scale of a redshift

    def apply(self, estimate: Estimate, volume: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """Values, covariance, and whether they lie beyond the labels' joint spread.

        `volume` is the cube's, in training cubes.
        """
        values = np.array(list(map(apply_curve, self.curves, estimate.values)))
        errors = np.broadcast_to(estimate.errors, values.shape)
        covariance = np.array(self.covariance)
        if volume != 1:
            values, covariance = self._at_volume(values, covariance, volume)
        beyond = bool(self.labels and self.labels.distance(values) > 1.1 * self.labels.reach)
        values = from_learnt(self.offsets, values)
        errors = errors * slopes(self.offsets, values)
        return values, covariance * np.outer(errors, errors), beyond

    def _at_volume(
        self, values: np.ndarray, covariance: np.ndarray, volume: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """A fitted estimator gives a posterior mean, so the prior is taken out and put back.

        In between, the noise shrinks with the volume as far as the systematic; not at all if the
        training suite could not measure that.
        """
        if not self.labels or self.systematic is None:
            return values, covariance / min(volume, 1)
        variances, axes = eigh(covariance, self.labels.covariance)  # the prior is 1 along these
        response = (1 - variances).clip(_LEAST_RESPONSE)
        unbiased = (values - self.labels.mean) @ axes / response
        floor = axes.T @ self.systematic @ axes / np.sqrt(np.outer(response, response))
        noise = floor + (np.diag(variances / response) - floor) / volume
        gain, back = np.linalg.inv(noise + np.eye(len(values))), np.linalg.inv(axes.T)
        return self.labels.mean + back @ gain @ unbiased, back @ gain @ noise @ back.T


def calibrate(
    job: TrainingJob, estimates: Sequence[Estimate], with_curves: bool
) -> tuple[Calibration, np.ndarray]:
    """From the estimates for the job's validation cubes. Also gives the rms of their misses."""
    dataset, (train, cubes, _) = job.dataset, job.split
    truth, simulations = job.labels[cubes], dataset.simulation[cubes]
    values = np.array([estimate.values for estimate in estimates], float)
    curves: list[Knots] = [[] for _ in job.targets]
    for target in range(len(curves) if with_curves else 0):
        curves[target], values[:, target] = fit_curve(
            values[:, target], truth[:, target], simulations
        )
    pulls = np.array(
        [miss / one.errors for miss, one in zip(values - truth, estimates, strict=True)]
    )
    # A scale measured on n simulations is itself uncertain, which widens the errors (Student's t).
    widening = 1 + 2 / len(np.unique(simulations))
    families = None if dataset.solvers is None else dataset.solvers[cubes]
    known = dataset.labels(job.targets)[cubes]
    misses = from_learnt(job.offsets, values) - known
    scale = np.abs(known).mean(axis=0) + (np.array(job.targets) == "redshift")
    calibration = Calibration(
        offsets=list(job.offsets),
        curves=curves,
        covariance=(widening * _second_moments(pulls)).tolist(),
        systematic=_shared_by_families(pulls, families),
        labels=LabelSpread.of(job.labels[train]),
        relative_errors=np.sqrt(np.mean(misses**2, axis=0)) / scale.clip(1e-300),
    )
    return calibration, np.sqrt(np.mean(misses**2, axis=0))


def _second_moments(pulls: np.ndarray) -> np.ndarray:
    """Correlations are shrunk a little, which keeps the matrix invertible on few cubes."""
    moments = pulls.T @ pulls / len(pulls)
    shrinkage = min(1, (pulls.shape[1] / len(pulls)) ** 2)
    return (1 - shrinkage) * moments + shrinkage * np.diag(np.diag(moments))


def _shared_by_families(pulls: np.ndarray, families: np.ndarray | None) -> Matrix | None:
    """The moments of each family's mean miss. The noise of those means stays in, as a margin."""
    if families is None or len(np.unique(families)) < 2:
        return None
    means = np.array([pulls[families == family].mean(axis=0) for family in families])
    return _second_moments(means).tolist()
