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
    """Finds groups of points whose distribution is odd, though each point may be ordinary.

    A group's anomaly score is its mean symmetrised divergence to its nearest training groups.

    - `n_neighbors`: how many of those; more than the anomalies that may resemble each other
    - `contamination`: the share of the training groups that count as anomalous
    - `kind`, `alpha`, `k`: the divergence, as in `divergence_matrix`

    After `fit`, `anomaly_scores_` holds the training groups' scores.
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
        """Score `X`, a sequence of sets. `y` is ignored, and `comm`'s ranks share the work."""
        sets = as_sets(X)
        if not 1 <= self.n_neighbors < len(sets):
            raise UserError(f"n_neighbors must be at least 1, and below the {len(sets)} set(s)")
        divergences = symmetric_divergences(sets, None, self.kind, self.alpha, self.k, comm)
        np.fill_diagonal(divergences, np.inf)
        self.sets_, self.anomaly_scores_ = sets, anomaly_scores(divergences, self.n_neighbors)
        self.offset_ = -np.quantile(self.anomaly_scores_, 1 - self.contamination)
        return self

    def score_samples(self, X: Sets) -> np.ndarray:
        """Minus the anomaly score of each new group; a training group would find itself."""
        check_is_fitted(self)
        sets = as_sets(X, self.sets_[0].shape[1])
        divergences = symmetric_divergences(sets, self.sets_, self.kind, self.alpha, self.k)
        return -anomaly_scores(divergences, self.n_neighbors)

    def decision_function(self, X: Sets) -> np.ndarray:
        """`score_samples`, shifted so that it is negative for anomalous groups."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Sets) -> np.ndarray:
        """−1 for each new group that is anomalous, and 1 for the others."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def fit_predict(self, X: Sets, y: Any = None, comm: Intracomm | None = None) -> np.ndarray:
        """Fit, and give −1 for each training group that is anomalous, and 1 for the others."""
        self.fit(X, comm=comm)
        return np.where(-self.anomaly_scores_ < self.offset_, -1, 1)
