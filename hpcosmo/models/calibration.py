"""Turning an estimator's raw output into values and a covariance that cover as they claim."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.linalg import eigh

from hpcosmo.core.settings import Settings
from hpcosmo.estimators.curves import Knots, apply_curve, fit_curve
from hpcosmo.estimators.estimator import Estimate
from hpcosmo.estimators.job import TrainingJob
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
    """Everything is on the learnt scales."""

    offsets: list[float | None]
    curves: list[Knots]
    covariance: Matrix  # of the misses, in units of the estimator's own errors
    between_solvers: Matrix | None = None  # the part of it that whole families of solvers share
    unseen_solver: Matrix | None = None  # what a solver from outside the suite adds
    labels: LabelSpread | None = None

    def apply(self, estimate: Estimate, volume: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """Values, covariance, and whether they lie beyond the labels' joint spread.

        `volume` is the cube's, in training cubes.
        """
        values = np.array(list(map(apply_curve, self.curves, estimate.values)))
        errors = np.broadcast_to(estimate.errors, values.shape)
        values, covariance = self._at_volume(values, volume)
        beyond = bool(self.labels and self.labels.distance(values) > 1.1 * self.labels.reach)
        values = from_learnt(self.offsets, values)
        errors = errors * slopes(self.offsets, values)
        return values, covariance * np.outer(errors, errors), beyond

    def _at_volume(self, values: np.ndarray, volume: float) -> tuple[np.ndarray, np.ndarray]:
        """The values and covariance for a cube of `volume` training cubes.

        A fitted estimator gives a posterior mean m with covariance C. Along axes in which the
        prior is a unit Gaussian and C is diagonal, m responds to the truth by R = 1 − C. So the
        data alone say d = m / R, with noise N₁ = C / R. In V cubes that noise is

            N = S + (N₁ − S) / V,

        where S is the part that whole families of solvers share. The estimate is G d, with
        G = (W + 1)⁻¹, and its covariance G (N + U) G + (1 − G)², where U is an unseen solver's.
        W is N, except that a large box does not lower it below S + U. Without a measure of S,
        the errors never shrink.
        """
        covariance = np.array(self.covariance)
        unseen = np.array(self.unseen_solver or 0 * covariance)
        if volume == 1 or not self.labels or self.between_solvers is None:
            return values, covariance / min(volume, 1) + unseen
        variances, axes = eigh(covariance, self.labels.covariance)
        R, one = (1 - variances).clip(_LEAST_RESPONSE), np.eye(len(values))
        d, N1 = (values - self.labels.mean) @ axes / R, np.diag(variances / R)
        S = axes.T @ self.between_solvers @ axes / np.sqrt(np.outer(R, R))
        U = axes.T @ unseen @ axes / np.outer(R, R)
        N = W = S + (N1 - S) / volume
        if volume > 1:
            reducible, directions = eigh(N1 - S - U)
            W = N1 - (1 - 1 / volume) * (directions * reducible.clip(0)) @ directions.T
        G, from_axes = np.linalg.inv(W + one), np.linalg.inv(axes.T)
        scatter = G @ (N + U) @ G + (one - G) @ (one - G)
        return self.labels.mean + from_axes @ G @ d, from_axes @ scatter @ from_axes.T


def calibrate(
    job: TrainingJob,
    estimates: Sequence[Estimate],
    left_out: np.ndarray | None,
    unseen_solver: np.ndarray | None,
    refined: bool,
) -> tuple[Calibration, np.ndarray]:
    """From the estimates for the job's validation cubes. Also gives the rms of their misses.

    The two arrays are `fit_readout`'s, for the training cubes. The left-out estimates are many but
    a little too good, so they can only widen the errors. Only a `refined` estimator gets curves,
    and errors that shrink with the volume.
    """
    (train, cubes, _), labels = job.split, job.labels
    truth, simulations, solvers = labels[cubes], job.simulations_of(cubes), job.solvers_of(cubes)
    values = np.array([estimate.values for estimate in estimates], float)
    curves: list[Knots] = [[] for _ in job.targets]
    for n in range(len(curves) if refined else 0):
        curves[n], values[:, n] = fit_curve(values[:, n], truth[:, n], simulations)

    def misses_in_training(raw: np.ndarray) -> np.ndarray:
        return np.transpose(list(map(apply_curve, curves, raw.T))) - labels[train]

    pulls = np.array(
        [miss / one.errors for miss, one in zip(values - truth, estimates, strict=True)]
    )
    # A scale measured on n simulations is itself uncertain, which widens the errors (Student's t).
    covariance, unseen = (1 + 2 / len(np.unique(simulations))) * _second_moments(pulls), None
    if left_out is not None:
        pooled = _second_moments(np.vstack([pulls, misses_in_training(left_out)]))
        widening = np.sqrt(covariance.diagonal() / pooled.diagonal()).clip(1)
        covariance = pooled * np.outer(widening, widening)
    if unseen_solver is not None:
        unseen = _family_moments(misses_in_training(unseen_solver), job.solvers_of(train))
    known = job.dataset.labels(job.targets)[cubes]
    errors = np.sqrt(np.mean((from_learnt(job.offsets, values) - known) ** 2, axis=0))
    calibration = Calibration(
        offsets=list(job.offsets),
        curves=curves,
        covariance=covariance.tolist(),
        between_solvers=_family_moments(pulls, solvers),
        unseen_solver=unseen,
        labels=LabelSpread.of(labels[train]) if refined else None,
    )
    return calibration, errors


def _second_moments(pulls: np.ndarray) -> np.ndarray:
    """Correlations are shrunk a little, which keeps the matrix invertible on few cubes."""
    moments = pulls.T @ pulls / len(pulls)
    shrinkage = min(1, (pulls.shape[1] / len(pulls)) ** 2)
    return (1 - shrinkage) * moments + shrinkage * np.diag(np.diag(moments))


def _family_moments(misses: np.ndarray, solvers: np.ndarray | None) -> Matrix | None:
    """The moments of each family's mean miss. The noise of those means stays in, as a margin."""
    if solvers is None or len((grouped := np.unique(solvers, return_inverse=True))[0]) < 2:
        return None
    means = np.array([misses[solvers == family].mean(axis=0) for family in grouped[0]])
    return _second_moments(means[grouped[1]]).tolist()
