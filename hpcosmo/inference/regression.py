"""Least-squares polynomials, judged by leaving out one group of rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hpcosmo.inference.polynomials import monomials, powers_up_to

_HIGHEST_DEGREE = 8
_MOST_TERMS = 250
_ROWS_PER_TERM = 3
_WORTHWHILE = 0.97  # a higher degree must cut the left-out variance to this fraction
_JITTER = 1e-13


@dataclass(frozen=True)
class Polynomial:
    powers: np.ndarray  # by (term, variable)
    coefficients: np.ndarray  # by (term, output)
    root: np.ndarray  # of the coefficients' covariance, for rows of unit variance
    most_leverage: np.ndarray  # among the rows of the fit

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """By (point, output), for points by (point, variable)."""
        return monomials(points, self.powers) @ self.coefficients

    def hat_root(self, points: np.ndarray) -> np.ndarray:
        """U, where U Uᵀ is the hat matrix."""
        return monomials(points, self.powers) @ self.root

    def leverage(self, point: np.ndarray) -> float:
        """Its own variance over that of one row; at most what it is at the outermost row."""
        return float(min((self.hat_root(point[None]) ** 2).sum(), self.most_leverage))


def fit_polynomial(
    points: np.ndarray, values: np.ndarray, groups: np.ndarray, lowest: int = 1
) -> tuple[Polynomial, np.ndarray]:
    """The polynomial whose degree best predicts each group from the rest, and those misses.

    `points` are of order 1, by (row, variable), and `values` are by (row, output).
    """
    levels = [len(np.unique(column.round(3))) for column in points.T]
    most_terms, best, least_score = min(_MOST_TERMS, len(points) / _ROWS_PER_TERM), None, np.inf
    for degree in range(lowest, _HIGHEST_DEGREE + 1):
        powers = powers_up_to(degree, points.shape[1])
        powers = powers[(powers < levels).all(axis=1)]
        if best and (len(powers) > most_terms or degree > best[0].powers.sum(axis=1).max() + 2):
            break
        polynomial, misses = _fit(points, values, groups, powers)
        score = np.log((misses**2).mean(axis=0) + 1e-300).mean()
        if score < least_score + np.log(_WORTHWHILE):
            best, least_score = (polynomial, misses), score
    assert best
    return best


def left_out(hat_root: np.ndarray, residuals: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's residuals r in a fit without it: (1 − H_gg)⁻¹ r_g, with H = U Uᵀ."""
    misses = np.empty_like(residuals)
    for rows, complement in _complements(hat_root, groups):
        misses[rows] = np.linalg.solve(complement, residuals[rows])
    return misses


def left_out_leverages(hat_root: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's leverage in a fit without its group: the diagonal of (1 − H_gg)⁻¹ − 1."""
    leverages = np.empty(len(groups))
    for rows, complement in _complements(hat_root, groups):
        leverages[rows] = np.linalg.inv(complement).diagonal(axis1=1, axis2=2) - 1
    return leverages


def _complements(
    hat_root: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For the groups of each size: their rows by (group, member), and 1 − H_gg."""
    order = np.argsort(groups, kind="stable")
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    for size in np.unique(sizes):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        yield rows, (1 + _JITTER) * np.eye(size) - hat_root[rows] @ hat_root[rows].swapaxes(1, 2)


def _fit(
    points: np.ndarray, values: np.ndarray, groups: np.ndarray, powers: np.ndarray
) -> tuple[Polynomial, np.ndarray]:
    left, singular, right = np.linalg.svd(monomials(points, powers), full_matrices=False)
    # A slight ridge keeps a fit with no rows to spare finite.
    damped = np.hypot(singular, 1e-6 * singular[0])
    root, hat_root = right.T / damped, left * singular / damped
    mean = values.mean(axis=0)
    projected = hat_root.T @ (values - mean)
    coefficients = root @ projected
    coefficients[0] += mean
    polynomial = Polynomial(powers, coefficients, root, (hat_root**2).sum(axis=1).max())
    return polynomial, left_out(hat_root, values - mean - hat_root @ projected, groups)
