"""Where a truth lies in a posterior, for tests of its coverage."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.inference.posterior import Posterior

_KERNELS = 600
_PROBES = 1500


def thinned(posterior: Posterior, count: int) -> Posterior:
    """At most `count` samples, by systematic resampling. One that is drawn twice weighs double."""
    drawn = np.searchsorted(np.cumsum(posterior.weights), (np.arange(count) + 0.5) / count)
    rows, times = np.unique(drawn, return_counts=True)
    return replace(
        posterior,
        samples=posterior.samples[rows],
        weights=times / count,
        log_density=posterior.log_density[rows],
    )


def joint_level(posterior: Posterior, names: Sequence[str], truth: np.ndarray) -> float:
    """The probability in the smallest joint region of the named parameters that holds the truth.

    Regions follow a kernel estimate of the marginal density. It is made from one half of the
    samples and probed by the other, so a right posterior gives uniform levels however rough it is.
    """
    columns = [posterior.names.index(name) for name in names]
    first = np.random.default_rng(0).random(len(posterior.weights)) < 0.5
    kernels, probes = (
        thinned(replace(posterior, weights=weights / weights.sum()), count)
        for weights, count in zip(
            posterior.weights * [first, ~first], (_KERNELS, _PROBES), strict=True
        )
    )
    covariance = posterior.covariance[np.ix_(columns, columns)]
    covariance += 1e-9 * np.diag(covariance.diagonal())  # parameters may determine each other
    width = 1.5 * _KERNELS ** (-1 / (len(names) + 4))  # wider than Scott's rule, for smooth regions
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T / width
    points = np.vstack([truth, probes.samples[:, columns]]) @ whitening
    centres = kernels.samples[:, columns] @ whitening
    squares = scipy.spatial.distance.cdist(points, centres, "sqeuclidean")
    density = np.exp(-squares / 2) @ kernels.weights
    return float(probes.weights @ (density[1:] > density[0]))


def gaussian_levels(misses: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, float]:
    """The ranks and the joint level of a truth that lies `misses` below a Gaussian's mean."""
    ranks = scipy.special.ndtr(-misses / np.sqrt(covariance.diagonal()))
    chi_squared = misses @ np.linalg.solve(covariance, misses)
    return ranks, float(scipy.special.chdtr(len(misses), chi_squared))
