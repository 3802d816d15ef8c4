"""Support distribution machines: support vector machines on a kernel of divergences."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, cross_val_score
from sklearn.svm import SVC, SVR
from sklearn.utils.validation import check_is_fitted

from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.parallel.teams import Team
from hpcosmo.sets.divergences import divergence_matrix
from hpcosmo.sets.samples import Sets, as_sets, as_targets

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

MOST_SETS = 20_000
_WIDTHS = (1.0, 4.0, 16.0, 64.0)  # σ², over the median divergence
_PENALTIES = (0.1, 0.5, 3.0, 30.0)
_FOLDS = 3


def symmetric_divergences(
    X: Sets, Y: Sets | None, kind: str, alpha: float, k: int, comm: Intracomm | None = None
) -> np.ndarray:
    """The mean of the divergences each way."""
    there = divergence_matrix(X, Y, kind, alpha, k, comm)
    if kind == "l2":
        return there
    back = there if Y is None else divergence_matrix(Y, X, kind, alpha, k, comm)
    return (there + back.T) / 2


class _Machine(BaseEstimator):
    """What the classifier and the regressor share: the kernel, and the choice of σ and C."""

    def __init__(
        self,
        kind: str = "renyi",
        alpha: float = 0.9,
        k: int = 5,
        sigma: float | None = None,
        C: float | None = None,
    ) -> None:
        self.kind = kind
        self.alpha = alpha
        self.k = k
        self.sigma = sigma
        self.C = C

    def _fit(
        self, sets: list[np.ndarray], y: np.ndarray, svm: Any, folds: Any, comm: Intracomm | None
    ) -> None:
        """`folds` gives the (training, held-out) rows, and is read only if there is a choice."""
        for name in ("sigma", "C"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        if not 2 <= len(sets) <= MOST_SETS:
            raise UserError(f"a machine trains on 2 to {MOST_SETS:,} sets, not {len(sets)}")
        divergences = symmetric_divergences(sets, None, self.kind, self.alpha, self.k, comm)
        typical = max(np.median(np.abs(divergences[np.triu_indices(len(sets), 1)])), 1e-12)
        sigmas = [self.sigma] if self.sigma else np.sqrt(typical * np.array(_WIDTHS)).tolist()
        penalties = [self.C] if self.C else list(_PENALTIES)
        scores = [[0.0]]
        if len(sigmas) * len(penalties) > 1:
            splits = list(folds)

            def score(sigma: float) -> list[float]:
                gram = _project(kernel_of(divergences, sigma))[0]
                scoring = "neg_mean_squared_error" if isinstance(svm, SVR) else "accuracy"
                machines = (svm.set_params(C=penalty) for penalty in penalties)
                return [
                    cross_val_score(m, gram, y, cv=splits, scoring=scoring).mean() for m in machines
                ]

            scores = Team(comm).map(score, sigmas)
        self.sigma_, self.C_ = list(product(sigmas, penalties))[np.argmax(scores)]
        gram, self.basis_ = _project(kernel_of(divergences, self.sigma_))
        self.sets_, self.svm_ = sets, svm.set_params(C=self.C_).fit(gram, y)

    def kernel(self, X: Sets) -> np.ndarray:
        """Between each of X and each training set, before the projection."""
        check_is_fitted(self)
        sets = as_sets(X, self.sets_[0].shape[1])
        divergences = symmetric_divergences(sets, self.sets_, self.kind, self.alpha, self.k)
        return kernel_of(divergences, self.sigma_)


class SupportDistributionClassifier(ClassifierMixin, _Machine):
    """A support vector classifier whose samples are sets of points.

    Its kernel is exp(−D / σ²) of the symmetrised divergence D, less its negative eigenvalues.

    - `kind`, `alpha`, `k`: the divergence, as in `divergence_matrix`
    - `sigma`: the kernel's width σ
    - `C`: the penalty on errors, as in scikit-learn's `SVC`

    `sigma` and `C` are cross-validated if not given; `sigma_` and `C_` hold the values in use.
    """

    def fit(self, X: Sets, y: Any, comm: Intracomm | None = None) -> Self:
        """Learn a class `y` for each of up to 20,000 sets `X`. `comm`'s ranks share the work."""
        sets, labels = as_sets(X), np.asarray(y)
        if labels.shape != (len(sets),):
            raise UserError(f"there are {len(sets)} sets, but y has shape {labels.shape}")
        self.classes_, counts = np.unique(labels, return_counts=True)
        if len(counts) < 2 or counts.min() < 2:
            raise UserError("y needs two or more classes, each with two or more sets")
        folds = StratifiedKFold(min(_FOLDS, counts.min()), shuffle=True, random_state=0)
        self._fit(sets, labels, SVC(kernel="precomputed"), folds.split(labels, labels), comm)
        return self

    def predict(self, X: Sets) -> np.ndarray:
        """The class of each set."""
        gram = self._projected_kernel(X)
        return self.svm_.predict(gram)

    def decision_function(self, X: Sets) -> np.ndarray:
        """Each set's margin, as scikit-learn's `SVC` gives it."""
        gram = self._projected_kernel(X)
        return self.svm_.decision_function(gram)

    def _projected_kernel(self, X: Sets) -> np.ndarray:
        return self.kernel(X) @ self.basis_ @ self.basis_.T


class SupportDistributionRegressor(RegressorMixin, _Machine):
    """A support vector regressor whose samples are sets of points.

    Its kernel and arguments are those of `SupportDistributionClassifier`. It predicts
    `kernel(X) @ weights_ + intercept_`.
    """

    def fit(self, X: Sets, y: Any, groups: Any = None, comm: Intracomm | None = None) -> Self:
        """Learn a value `y` for each of up to 20,000 sets `X`. `comm`'s ranks share the work.

        Cross-validation keeps together the sets that have the same label in `groups`.
        """
        sets = as_sets(X)
        targets = as_targets(y, len(sets))
        if targets.shape[1] > 1:
            raise UserError("a machine learns one target; see sklearn's MultiOutputRegressor")
        mean, scale = targets.mean(), targets.std() or 1.0
        splitter = (
            KFold(_FOLDS, shuffle=True, random_state=0) if groups is None else GroupKFold(_FOLDS)
        )
        folds = splitter.split(targets, groups=groups)
        self._fit(sets, (targets[:, 0] - mean) / scale, SVR(kernel="precomputed"), folds, comm)
        dual = self.svm_.dual_coef_[0] @ self.basis_[self.svm_.support_]
        self.weights_ = scale * self.basis_ @ dual
        self.intercept_ = float(mean + scale * self.svm_.intercept_[0])
        return self

    def predict(self, X: Sets) -> np.ndarray:
        """The target of each set, in the units of `y`."""
        return self.kernel(X) @ self.weights_ + self.intercept_


def kernel_of(divergences: np.ndarray, sigma: float) -> np.ndarray:
    """Estimates of a divergence scatter below 0, by amounts that a narrow kernel would blow up."""
    return np.exp(np.minimum(-divergences / sigma**2, 1))


def _project(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nearest positive semi-definite matrix, and the eigenvectors that it keeps."""
    values, vectors = np.linalg.eigh(gram)
    kept = vectors[:, values > 0]
    return (kept * values[values > 0]) @ kept.T, kept
