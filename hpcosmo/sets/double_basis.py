"""The double-basis estimator (Oliva et al. 2014), for sample sets of any dimension."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from hpcosmo.core.chunks import pieces
from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.teams import Team
from hpcosmo.sets import streaming
from hpcosmo.sets.cosine_basis import add_basis_sums, basis_indices, to_coefficients
from hpcosmo.sets.random_features import RandomFeatures
from hpcosmo.sets.samples import Sets, as_sets, as_targets
from hpcosmo.sets.sizes import memory_for_ridge

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_SETS_PER_BLOCK = 256


class CosineProjection(TransformerMixin, BaseEstimator):
    """Turns each set of points into its density's coefficients on a basis of cosines.

    In a box scaled to unit sides, the basis function α is Π cos(π α_i x_i), normalised.

    - `radius`: the basis has every vector of whole numbers α ≥ 0 with ‖α‖ ≤ radius
    - `bounds`: the box as (low, high), each a number or one for each dimension, in the points'
      units. By default it just holds the training points. Points outside are moved to its edge.

    After `fit`, `indices_` holds α, by (function, dimension).
    """

    def __init__(self, radius: float = 6.0, bounds: Any = None) -> None:
        self.radius = radius
        self.bounds = bounds

    def fit(self, X: Sets, y: Any = None) -> Self:
        """Find the box for `X`, a sequence of sets of shape (points, dimensions) or (points,)."""
        require_positive("radius", self.radius)
        sets = [points for points in as_sets(X) if len(points)]
        if not sets:
            raise UserError("every set is empty")
        if self.bounds is None:
            low = np.min([points.min(axis=0) for points in sets], axis=0)
            high = np.max([points.max(axis=0) for points in sets], axis=0)
        else:
            low, high = (np.broadcast_to(edge, sets[0].shape[1]) for edge in self.bounds)
            if not np.all(low < high):
                raise UserError("bounds must be (low, high), with low below high")
        self.low_ = low.astype(float)
        self.width_ = np.where(high > low, high - self.low_, 1.0)
        self.indices_ = basis_indices(len(low), float(self.radius))
        return self

    def transform(self, X: Sets) -> np.ndarray:
        """The mean of each basis function over each set's points, by (set, function)."""
        check_is_fitted(self)
        sets = as_sets(X, len(self.low_))
        points = ((np.concatenate(sets) - self.low_) / self.width_).clip(0, 1)
        sums = np.zeros((len(sets), len(self.indices_)))
        add_basis_sums(sums, points.T, np.cumsum([0, *map(len, sets)]), float(self.radius))
        return to_coefficients(sums)


class DoubleBasisRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression on random Fourier features of each set's `CosineProjection`.

    - `radius`, `bounds`: as in `CosineProjection`
    - `n_features`: the number of random features. Memory grows with its square, and not with the
      number of sets.
    - `bandwidth`: δ of the kernel exp(−‖a − b‖² / 2δ²) between two sets' coefficients
    - `alpha`: the ridge penalty
    - `validation_fraction`: the share of the sets on which a `bandwidth` or `alpha` that is not
      given is chosen. They then join the fit.
    - `random_state`: the seed of the features and of that split

    After `fit`, `bandwidth_` and `alpha_` hold the values in use.
    """

    def __init__(
        self,
        radius: float = 6.0,
        n_features: int = 2000,
        bandwidth: float | None = None,
        alpha: float | None = None,
        bounds: Any = None,
        validation_fraction: float = 0.2,
        random_state: Any = 0,
    ) -> None:
        self.radius = radius
        self.n_features = n_features
        self.bandwidth = bandwidth
        self.alpha = alpha
        self.bounds = bounds
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(self, X: Sets, y: Any, comm: Intracomm | None = None) -> Self:
        """Learn `y`, by set or by (set, target), from `X`, a sequence of sets.

        With `comm`, every rank gives the same X and y, and works on a share of them.
        """
        for name in ("n_features", "bandwidth", "alpha", "validation_fraction"):
            if getattr(self, name) is not None:
                require_positive(name, getattr(self, name))
        sets, team = as_sets(X), Team(comm)
        targets, self._one_target = as_targets(y, len(sets)), np.ndim(y) == 1
        held_out = max(1, round(self.validation_fraction * len(sets)))
        if self.bandwidth and self.alpha:  # nothing is left to choose
            held_out = 0
        if held_out >= len(sets):
            raise UserError(f"{len(sets)} set(s) leave none to train on after validation")
        self.projection_ = CosineProjection(self.radius, self.bounds).fit(sets)
        memory = memory_for_ridge(self.n_features, len(self.projection_.indices_))
        require_memory("the double-basis fit", memory, comm)
        self.seed_ = team.gather(int(check_random_state(self.random_state).randint(2**31)))[0]

        def read(rows: np.ndarray) -> streaming.Rows:
            return self.projection_.transform([sets[row] for row in rows]), targets[rows]

        order = np.random.default_rng(self.seed_).permutation(len(sets))
        training, validation = (
            [partial(read, part[rows]) for rows in pieces(len(part), _SETS_PER_BLOCK)]
            for part in (order[held_out:], order[:held_out])
        )
        loss = partial(_scaled_error, scale=targets.std(axis=0).clip(1e-300))
        ridge = streaming.StreamedRidge(
            self.n_features, self.bandwidth, self.alpha, self.seed_, loss, team
        )
        self.bandwidth_, self.alpha_, self.weights_ = ridge.fit(training, validation, refit=True)
        return self

    def predict(self, X: Sets) -> np.ndarray:
        """The targets of each set, shaped as `y` was and in its units."""
        check_is_fitted(self)
        sets = as_sets(X, len(self.projection_.low_))
        model = self._features(), self.bandwidth_, self.weights_
        blocks = pieces(len(sets), _SETS_PER_BLOCK)
        parts = (self.projection_.transform(sets[rows]) for rows in blocks)
        predictions = np.concatenate([streaming.predict(*model, part) for part in parts])
        return predictions[:, 0] if self._one_target else predictions

    def random_features(self, X: Sets) -> np.ndarray:
        """The matrix Z, by (set, feature), that the ridge regression works on."""
        check_is_fitted(self)
        return self._features()(self.projection_.transform(X), self.bandwidth_).numpy().T

    def _features(self) -> RandomFeatures:
        return RandomFeatures(len(self.projection_.indices_), len(self.weights_) - 1, self.seed_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _scaled_error(predictions: np.ndarray, targets: np.ndarray, scale: np.ndarray) -> float:
    return float(np.mean(((predictions - targets) / scale) ** 2))
