"""Anomaly scores for whole groups of points."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from hpcosmo.core.errors import UserError
from hpcosmo.sets.machines import symmetric_divergences
from hpcosmo.sets.samples import Sets, as_sets

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def anomaly_scores(divergences: np.ndarray, neighbours: int) -> np.ndarray:
    """The mean of each row's least divergences."""
    return np.partition(divergences, neighbours - 1)[:, :neighbours].mean(axis=1)


class GroupAnomalyDetector(OutlierMixin, BaseEstimator):
    """A group is anomalous if its distribution is far from those of its nearest training groups.

    Each of its points may be ordinary. `anomaly_scores_` holds the training groups' mean
    divergences to their `n_neighbors` nearest others. As throughout scikit-learn, `score_samples`
    is the opposite, lower for outliers, and `predict` marks the worst `contamination` with −1.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        contamination: float = 0.05,
        kind: str = "renyi",
        alpha: float = 0.9,
        k: int = 5,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.contamination = contamination
        self.kind = kind
        self.alpha = alpha
        self.k = k

    def fit(self, X: Sets, y: Any = None, comm: Intracomm | None = None) -> Self:
        sets = as_sets(X)
        if not 1 <= self.n_neighbors < len(sets):
            raise UserError(f"n_neighbors must be at least 1, and below the {len(sets)} set(s)")
        divergences = symmetric_divergences(sets, None, self.kind, self.alpha, self.k, comm)
        np.fill_diagonal(divergences, np.inf)
        self.sets_, self.anomaly_scores_ = sets, anomaly_scores(divergences, self.n_neighbors)
        self.offset_ = -np.quantile(self.anomaly_scores_, 1 - self.contamination)
        return self

    def score_samples(self, X: Sets) -> np.ndarray:
        """For new groups; a training group would find itself."""
        check_is_fitted(self)
        sets = as_sets(X, self.sets_[0].shape[1])
        divergences = symmetric_divergences(sets, self.sets_, self.kind, self.alpha, self.k)
        return -anomaly_scores(divergences, self.n_neighbors)

    def decision_function(self, X: Sets) -> np.ndarray:
        return self.score_samples(X) - self.offset_

    def predict(self, X: Sets) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Sets, y: Any = None, comm: Intracomm | None = None) -> np.ndarray:
        self.fit(X, comm=comm)
        return np.where(-self.anomaly_scores_ < self.offset_, -1, 1)
