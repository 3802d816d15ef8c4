"""FuSSO (Oliva et al. 2014): regression on the few that matter among many input functions."""

from typing import Any, Self

import numpy as np
from scipy.fft import dct
from skglm import GroupLasso
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold
from sklearn.utils.validation import check_array, check_is_fitted

from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.sets.samples import as_targets

_PATH = np.geomspace(1, 3e-3, 24)  # times the least penalty that selects nothing
_FOLDS = 5


class FuSSO(RegressorMixin, BaseEstimator):
    """Regression on the few that matter among many input functions, by a group lasso.

    - `n_basis`: how many cosine coefficients stand for each function
    - `alpha`: the lasso's penalty, for standardised inputs and target. By default it is the
      largest within one standard error of the best in cross-validation.
    - `refit`: whether least squares gives the selected functions' weights. The plain lasso keeps
      spurious functions to offset its shrinkage.

    After `fit`, `support_` marks the selected functions, `coef_` holds the weights by (function,
    cosine), and `alpha_` is the penalty in use.
    """

    def __init__(self, n_basis: int = 8, alpha: float | None = None, refit: bool = True) -> None:
        self.n_basis = n_basis
        self.alpha = alpha
        self.refit = refit

    def fit(self, X: Any, y: Any) -> Self:
        """Learn `y`, one value a sample, from `X` by (sample, function, point of an even grid)."""
        require_positive("n_basis", self.n_basis)
        coefficients = self._project(X)
        targets = as_targets(y, len(coefficients))
        if targets.shape[1] > 1:
            raise UserError("FuSSO learns one target; see sklearn's MultiOutputRegressor")
        # Each function counts alike, whatever its units.
        centred = coefficients - coefficients.mean(axis=0)
        scales = np.sqrt((centred**2).sum(axis=2).mean(axis=0))[:, None]
        scales[scales == 0] = 1
        design, unit = centred / scales, targets.std() or 1.0
        wanted = (targets[:, 0] - targets.mean()) / unit
        if self.alpha is not None:
            require_positive("alpha", self.alpha)
        self.alpha_ = self.alpha or _choose_penalty(design, wanted, self.refit)
        lasso, flat = _lasso(design.shape[2], self.alpha_), design.reshape(len(design), -1)
        self.coef_ = (
            unit * _weights(lasso, flat, wanted, self.refit).reshape(design.shape[1:]) / scales
        )
        self.intercept_ = targets.mean() - np.sum(self.coef_ * coefficients.mean(axis=0))
        self.support_, self.input_shape_ = self.coef_.any(axis=1), np.shape(X)[1:]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The target of each sample, in the units of `y`."""
        check_is_fitted(self)
        coefficients = self._project(X)
        if np.shape(X)[1:] != self.input_shape_:
            raise UserError(f"each sample must have shape {self.input_shape_}, as in training")
        return np.tensordot(coefficients, self.coef_) + self.intercept_

    def _project(self, X: Any) -> np.ndarray:
        functions = check_array(X, allow_nd=True, dtype=float)
        if functions.ndim != 3:
            raise UserError("X must have the shape (samples, functions, points)")
        return dct(functions, norm="ortho")[:, :, : self.n_basis] / np.sqrt(functions.shape[2])


def _lasso(group_size: int, penalty: float) -> GroupLasso:
    return GroupLasso(group_size, penalty, fit_intercept=False, warm_start=True, tol=1e-5)


def _weights(lasso: GroupLasso, design: np.ndarray, wanted: np.ndarray, refit: bool) -> np.ndarray:
    """Too many weights for least squares stay as the lasso gives them."""
    weights = lasso.fit(design, wanted).coef_.copy()
    if refit and 0 < (kept := weights != 0).sum() < len(wanted) / 2:
        weights[kept] = np.linalg.lstsq(design[:, kept], wanted)[0]
    return weights


def _choose_penalty(design: np.ndarray, wanted: np.ndarray, refit: bool) -> float:
    if len(wanted) < 2 * _FOLDS:
        raise UserError(f"choosing alpha takes {2 * _FOLDS} samples or more; give alpha")
    largest = np.linalg.norm(np.tensordot(wanted, design, 1), axis=1).max() / len(wanted)
    flat, penalties = design.reshape(len(design), -1), (largest or 1.0) * _PATH
    errors = np.empty((_FOLDS, len(penalties)))
    for fold, (train, held_out) in enumerate(
        KFold(_FOLDS, shuffle=True, random_state=0).split(flat)
    ):
        lasso = _lasso(design.shape[2], penalties[0])
        for column, penalty in enumerate(penalties):
            weights = _weights(lasso.set_params(alpha=penalty), flat[train], wanted[train], refit)
            errors[fold, column] = np.mean((flat[held_out] @ weights - wanted[held_out]) ** 2)
    means, best = errors.mean(axis=0), errors.mean(axis=0).argmin()
    return float(penalties[np.argmax(means <= means[best] + errors[:, best].std() / _FOLDS**0.5)])
