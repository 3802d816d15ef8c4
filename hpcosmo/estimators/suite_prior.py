"""The prior that a suite was drawn from, as a smooth description of its training labels.

Regressions inherit it. Posteriors are given it, so that all the estimators of a run share it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.cosmology.parameters import FACTS, with_baryon_fraction
from hpcosmo.estimators.job import State, TrainingJob
from hpcosmo.estimators.scales import Offsets, choose_offsets, to_learnt
from hpcosmo.inference.likelihood import Columns
from hpcosmo.inference.polynomials import monomials, powers_up_to
from hpcosmo.inference.posterior import Ranges

_CHANCE = 0.003  # of finding structure in labels that are flat and independent
_TAIL = 0.15  # of the range of labels that are not flat, added to each side
_LEAST_SHARE = 0.8  # of the least positive label, below which no margin reaches
_NODES = 1 << 13  # of each of the two kinds that normalise the density


@dataclass(frozen=True)
class SuitePrior:
    """Flat within `bounds`, times exp(a quadratic) in the parameters whose labels are not.

    The quadratic is in the learnt scales, so it holds a normal or log-normal prior on one
    parameter or on a product of powers, as the paper's on A_s is.
    """

    names: np.ndarray
    bounds: np.ndarray  # by (parameter, low or high)
    logarithms: np.ndarray  # the offsets of the learnt scales; NaN for none
    axes: np.ndarray  # by (parameter, axis), from scaled values to the quadratic's variables
    coefficients: np.ndarray  # it is 0 for the median label

    @classmethod
    def of(cls, labels: Columns, simulations: int, recipe: Mapping[str, Any]) -> Self:
        """`recipe` is the dataset's, which has the exact bounds of a flat prior that we drew."""
        declared = {} if "table_digest" in recipe else recipe.get("prior", {})
        values = np.column_stack([*labels.values()])
        flat = np.array([_is_flat(row) for row in labels.values()])
        bounds = [
            _bounds(name, row, declared.get(name), is_flat)
            for (name, row), is_flat in zip(labels.items(), flat, strict=True)
        ]
        logarithms = np.array(choose_offsets(list(labels), values), float)
        no_axes = np.empty((len(labels), 0))
        prior = cls(np.array(list(labels)), np.array(bounds), logarithms, no_axes, np.zeros(1))
        points = prior.scaled(labels)
        shaped = ~flat | _are_dependent(points, simulations)
        return prior._fitted(points, shaped, simulations) if shaped.any() else prior

    @property
    def ranges(self) -> Ranges:
        pairs = zip(self.names.tolist(), self.bounds.tolist(), strict=True)
        return {name: (low, high) for name, (low, high) in pairs}

    def free_ranges(self, held: Mapping[str, float]) -> Ranges:
        return {name: bounds for name, bounds in self.ranges.items() if name not in held}

    @property
    def offsets(self) -> Offsets:
        return [None if np.isnan(offset) else offset for offset in self.logarithms]

    def scaled(self, columns: Mapping[str, Any]) -> np.ndarray:
        """By (point, parameter): on the learnt scales, and from −1 to 1 between the bounds."""
        values = np.column_stack([columns[name] for name in self.names])
        low, high = to_learnt(self.offsets, self.bounds.T)
        return (2 * to_learnt(self.offsets, values) - low - high) / (high - low)

    def log_density(self, columns: Columns) -> np.ndarray:
        """In the parameters themselves, up to a constant."""
        return self._terms(self.scaled(columns)) @ self.coefficients

    def _terms(self, points: np.ndarray) -> np.ndarray:
        return monomials(points @ self.axes, powers_up_to(2, self.axes.shape[1]))

    def _fitted(self, points: np.ndarray, shaped: np.ndarray, simulations: int) -> Self:
        """By maximum likelihood, and widened as far as few simulations leave it uncertain."""
        count = int(shaped.sum())
        covariance = np.atleast_2d(np.cov(points[:, shaped].T)) + 1e-6 * np.eye(count)
        axes = np.zeros((len(shaped), count))
        axes[shaped] = np.linalg.inv(np.linalg.cholesky(covariance)).T
        prior = replace(self, axes=axes)
        nodes, log_weights = self._nodes(points.mean(axis=0), covariance, shaped)
        terms, of_labels = prior._terms(nodes)[:, 1:], prior._terms(points)[:, 1:]
        terms = terms - of_labels.mean(axis=0)

        def minus_log_likelihood(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
            logs = terms @ coefficients + log_weights
            return scipy.special.logsumexp(logs), scipy.special.softmax(logs) @ terms

        found = scipy.optimize.minimize(minus_log_likelihood, np.zeros(terms.shape[1]), jac=True).x
        found *= max(0.0, 1 - 2 * count / simulations)
        return replace(prior, coefficients=np.append(-np.median(of_labels @ found), found))

    def _nodes(
        self, centre: np.ndarray, covariance: np.ndarray, shaped: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Scaled points and ln weights for integrals: half fill the box, and half the labels."""
        near = scipy.stats.multivariate_normal(centre[shaped], 2 * covariance)
        unit = scipy.stats.qmc.Sobol(len(covariance), seed=0).random(_NODES)
        normal = scipy.special.ndtri(unit) @ np.linalg.cholesky(near.cov).T
        drawn = np.vstack([2 * unit - 1, near.mean + normal])
        drawn = drawn[np.abs(drawn).max(axis=1) <= 1]
        nodes = np.zeros((len(drawn), len(shaped)))
        nodes[:, shaped] = drawn
        # On a logarithmic scale, a step in a parameter is proportional to exp(its learnt value).
        half_widths = np.ptp(to_learnt(self.offsets, self.bounds.T), axis=0) / 2
        log_jacobian = nodes @ (half_widths * ~np.isnan(self.logarithms))
        return nodes, log_jacobian - np.log(0.5 ** len(covariance) + near.pdf(drawn))


def prior_of(job: TrainingJob, names: list[str]) -> SuitePrior:
    """From the labels of the training and validation cubes."""
    known, rows = with_baryon_fraction(job.dataset.parameters), job.known_cubes
    simulations = len(np.unique(job.simulations_of(rows)))
    return SuitePrior.of(
        {name: known[name][rows] for name in names}, simulations, job.dataset.recipe
    )


def flattened(state: State) -> State:
    """An estimator's state, in which any `SuitePrior` called "prior" keeps only its bounds."""
    shapes = [name for name in state if name.split(".")[-2:] == ["prior", "coefficients"]]
    return state | {name: np.zeros_like(state[name]) for name in shapes}


def _is_flat(labels: np.ndarray) -> bool:
    """By Kolmogorov and Smirnov's test. The epochs of one simulation share a label."""
    distinct = np.unique(labels)
    inner = (distinct[1:-1] - distinct[0]) / np.ptp(distinct)
    if len(inner) < 3:
        return True
    # That test is weak in the tails, which is where a normal differs; so the spread is tested too.
    spread = (np.mean((inner - 0.5) ** 2) - 1 / 12) * np.sqrt(180 * len(inner))
    chances = scipy.stats.kstest(inner, "uniform").pvalue, scipy.special.ndtr(spread)
    return bool(min(chances) > _CHANCE / 2)


def _are_dependent(points: np.ndarray, simulations: int) -> np.ndarray:
    """Which parameters have a significant partial correlation with another."""
    count = points.shape[1]
    if count == 1 or (freedom := simulations - count) < 3:
        return np.zeros(count, bool)
    precision = np.linalg.inv(np.corrcoef(points.T) + 1e-6 * np.eye(count))
    squares = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    np.fill_diagonal(squares, 0)
    chances = scipy.special.betaincc(0.5, freedom / 2, squares)
    return (chances < _CHANCE / scipy.special.comb(count, 2)).any(axis=1)


def _bounds(name: str, labels: np.ndarray, declared: Any, is_flat: bool) -> tuple[float, float]:
    """A flat prior seldom reaches more than two mean gaps beyond its outermost draws."""
    least, most = labels.min(), labels.max()
    if isinstance(declared, Mapping) and declared.get("low", np.inf) <= least:
        return declared["low"], max(declared["high"], most)
    gaps = 2 * min(1 / (len(np.unique(labels)) - 1), _TAIL)
    margin = (most - least) * (gaps if is_flat else max(gaps, _TAIL))
    low, high = FACTS[name].limits if name in FACTS else (-np.inf, np.inf)
    low = max(low, least * _LEAST_SHARE) if least >= 0 else low
    return min(max(least - margin, low), least), max(min(most + margin, high), most)
