"""Divergences between the distributions behind sample sets, from k nearest neighbours.

The Rényi estimator is that of Póczos & Schneider 2011, the KL one that of Wang et al. 2009, and
the L2 one that of Póczos et al. 2011.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import gammaln

from hpcosmo.compute.threads import for_each
from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.parallel.teams import Team
from hpcosmo.sets.neighbours import spatial_order, squared_distances
from hpcosmo.sets.samples import Sets, as_sets

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

KINDS = ("renyi", "kl", "l2")


def renyi_divergence(x: Any, y: Any, alpha: float = 0.9, k: int = 5) -> float:
    """The Rényi divergence ln(∫ p^α q^(1−α)) / (α − 1), in nats, from two samples.

    - `x`, `y`: samples of p and of q, of shape (points, dimensions) or (points,). Give the
      dimensions like scales.
    - `alpha`: the order α, which is positive. At 1 this is the KL divergence.
    - `k`: which nearest neighbour measures the density; above |α − 1|, and below each sample's size

    The estimate can fall below 0.
    """
    return _between(x, y, "renyi", alpha, k)


def kl_divergence(x: Any, y: Any, k: int = 5) -> float:
    """The Kullback–Leibler divergence ∫ p ln(p / q), in nats, from samples `x` of p and `y` of q.

    The arguments are as in `renyi_divergence`.
    """
    return _between(x, y, "kl", 1.0, k)


def l2_divergence(x: Any, y: Any, k: int = 5) -> float:
    """The distance √∫ (p − q)², from samples `x` of p and `y` of q.

    The arguments are as in `renyi_divergence`, with `k` at least 2. In d dimensions the result has
    the points' unit to the power −d/2.
    """
    return _between(x, y, "l2", 1.0, k)


def divergence_matrix(
    X: Sets,
    Y: Sets | None = None,
    kind: str = "renyi",
    alpha: float = 0.9,
    k: int = 5,
    comm: Intracomm | None = None,
) -> np.ndarray:
    """The divergence from each set of `X` to each set of `Y`, as an array by (X, Y).

    - `X`, `Y`: sequences of sets, each of shape (points, dimensions) or (points,). Without `Y`,
      `X` is compared with itself, and the diagonal is 0.
    - `kind`: "renyi", "kl" or "l2"
    - `alpha`: the order of the Rényi divergence
    - `k`: which nearest neighbour measures the density; each set needs more points than this
    - `comm`: MPI ranks that share the work. All give the same sets, and get the whole matrix.
    """
    require_choice("divergence", kind, KINDS)
    require_positive("alpha", alpha)
    alpha = alpha if kind == "renyi" else 1.0
    team = Team(comm)
    least = 2 if kind == "l2" else int(abs(alpha - 1)) + 1
    if k != int(k) or k < least:
        raise UserError(f"k must be a whole number of at least {least} here, not {k}")
    rows = _Stack(as_sets(X), int(k), team)
    columns = rows if Y is None else _Stack(as_sets(Y, rows.points.shape[1]), int(k), team)
    if kind == "l2":
        # ∫ (p − q)² = ∫ p² + ∫ q² − 2 ∫ p q, with ∫ p q estimated once from each side.
        there = rows.towards(columns, None)
        back = there if Y is None else columns.towards(rows, None)
        squares = rows.self_overlaps()[:, None] + columns.self_overlaps() - (there + back.T)
        matrix = np.sqrt(squares.clip(0))
    else:
        matrix = rows.towards(columns, alpha)
    if Y is None:
        np.fill_diagonal(matrix, 0)
    return matrix


def _between(x: Any, y: Any, kind: str, alpha: float, k: int) -> float:
    first, second = as_sets([x, y])
    return float(divergence_matrix([first], [second], kind, alpha, k)[0, 0])


class _Stack:
    """Sets end to end, with the density of its own set at each point."""

    def __init__(self, sets: list[np.ndarray], k: int, team: Team) -> None:
        self.sizes, self._k, self._team = np.array(list(map(len, sets))), k, team
        if self.sizes.min() <= k:
            number = self.sizes.argmin()
            raise UserError(
                f"set {number} has {self.sizes[number]} point(s), but k = {k} needs {k + 1}; "
                "lower k, or leave the set out"
            )
        self.points = np.ascontiguousarray(np.concatenate(sets), float)
        self._starts = self.sizes.cumsum() - self.sizes
        self.sets = np.split(self.points, self._starts[1:])
        own = team.map(self._own_density, range(len(sets)))
        self._floors = [floor for floor, _ in own]
        self._log_own = np.concatenate([log_density for _, log_density in own])

    def _own_density(self, number: int) -> tuple[float, np.ndarray]:
        """The least squared distance that the set resolves, and ln of its density at its points.

        Where points coincide, as rounded ones do, that is half the usual step between them.
        """
        points = self.sets[number]
        distinct = np.unique(points, axis=0)
        if len(distinct) == 1:
            raise UserError(f"set {number} has all its points in one place, so it has no density")
        squared = squared_distances(points, points, self._k + 1)
        floor = max(1e-12 * np.median(squared), 1e-300)
        if len(distinct) < len(points):
            floor = max(floor, np.median(squared_distances(distinct, distinct, 2)) / 4)
        return floor, self._log_density(squared, floor, len(points) - 1)

    def _log_density(self, squared: np.ndarray, floor: float, count: int) -> np.ndarray:
        """ln(1 / (count × volume of the ball)), which is the density over k."""
        half = self.points.shape[1] / 2
        ball = half * np.log(np.pi) - gammaln(half + 1)
        return -half * np.log(np.maximum(squared, floor)) - (ball + np.log(count))

    def self_overlaps(self) -> np.ndarray:
        """∫ p² of each set."""
        return (self._k - 1) * self._means(np.exp(self._log_own))

    def towards(self, other: _Stack, alpha: float | None) -> np.ndarray:
        """By (own set, other set): the Rényi divergence, or for None ∫ p q."""
        share = self._team.share(len(other.sets))
        columns = np.empty((len(share), len(self.sets)))
        order = spatial_order(self.points)
        queries, places = self.points[order], np.argsort(order)

        def fill(row: int) -> None:
            points, floor = other.sets[share[row]], other._floors[share[row]]
            squared = squared_distances(points, queries, self._k).take(places)
            columns[row] = self._estimate(self._log_density(squared, floor, len(points)), alpha)

        for_each(fill, len(share))
        return np.concatenate(self._team.gather(columns)).T.copy()

    def _estimate(self, log_other: np.ndarray, alpha: float | None) -> np.ndarray:
        """From the densities p and q at own points: the mean of q, ln(p / q) or (p / q)^(α − 1)."""
        k = self._k
        if alpha is None:
            return (k - 1) * self._means(np.exp(log_other))
        if alpha == 1:
            return self._means(self._log_own - log_other)
        exponents = (alpha - 1) * (self._log_own - log_other)
        peaks = np.maximum.reduceat(exponents, self._starts)
        logs = peaks + np.log(self._means(np.exp(exponents - peaks.repeat(self.sizes))))
        bias = 2 * gammaln(k) - gammaln(k - alpha + 1) - gammaln(k + alpha - 1)
        return (logs + bias) / (alpha - 1)

    def _means(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self._starts) / self.sizes
