"""Choosing simulations by a Gaussian-process surrogate of their misfit to an observation."""

import warnings

import numpy as np
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

_CANDIDATES = 2048
_DRAWS = 32
_LOCAL_SCALES = (0.1, 0.02, 0.004)


def sobol_points(count: int, dimensions: int, seed: int) -> np.ndarray:
    """The first points of a scrambled Sobol sequence in the unit box."""
    return qmc.Sobol(dimensions, seed=seed).random_base2(max(0, count - 1).bit_length())[:count]


class Surrogate:
    """Of residuals, by (point, summary), whose squares sum to χ². Points lie in the unit box.

    Each residual is smooth and nearly linear in the parameters, where χ² is neither.
    """

    def __init__(self, points: np.ndarray, residuals: np.ndarray, seed: int) -> None:
        self._points, self._residuals = points, residuals
        self._rng = np.random.default_rng([seed, len(points)])
        smooth = ConstantKernel(10, (0.1, 1e4)) * RBF(np.full(points.shape[1], 2.0), (0.3, 30))
        process = GaussianProcessRegressor(
            smooth + WhiteKernel(1e-5, (1e-7, 0.1)), normalize_y=True
        )
        with warnings.catch_warnings(action="ignore"):  # of hyperparameters at their bounds
            self._process = process.fit(points, residuals)

    def best(self) -> np.ndarray:
        """Where the surrogate's χ² is least."""
        candidates = self._candidates()
        return candidates[self._chi_squared(candidates).argmin()]

    def propose(self, count: int) -> np.ndarray:
        """Points of the greatest expected improvement, each chosen as if those before had run."""
        points, residuals, process = self._points, self._residuals, self._process
        candidates = self._candidates()
        noise = self._rng.standard_normal((_DRAWS, 1, residuals.shape[1]))
        for _ in range(count):
            mean, spread = process.predict(candidates, return_std=True)
            drawn = ((mean + spread * noise) ** 2).sum(axis=2)
            gains = ((residuals**2).sum(axis=1).min() - drawn).clip(0).mean(axis=0)
            chosen = gains.argmax() if gains.any() else drawn.min(axis=0).argmin()
            points, residuals = (
                np.vstack([points, candidates[chosen]]),
                np.vstack([residuals, mean[chosen]]),
            )
            candidates = np.delete(candidates, chosen, axis=0)
            process = GaussianProcessRegressor(process.kernel_, optimizer=None, normalize_y=True)
            process.fit(points, residuals)
        return points[len(self._points) :]

    def _chi_squared(self, points: np.ndarray) -> np.ndarray:
        return (self._process.predict(points) ** 2).sum(axis=1)

    def _candidates(self) -> np.ndarray:
        """All over the box, and ever closer around the best of them."""
        shape = _CANDIDATES, self._points.shape[1]
        points = self._rng.random(shape)
        for scale in _LOCAL_SCALES:
            centre = points[self._chi_squared(points).argmin()]
            points = np.vstack(
                [points, (centre + scale * self._rng.standard_normal(shape)).clip(0, 1)]
            )
        return np.unique(points, axis=0)
