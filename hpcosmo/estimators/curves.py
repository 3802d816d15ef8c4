"""Monotone curves from an estimator's raw output to the truth."""

import numpy as np
import scipy  # whose parts load at their first use

Knots = list[tuple[float, float]]  # (raw, true); none for the identity

_FOLDS = 10
_MOST_KNOTS = 32
_WORTHWHILE = 0.8  # a curve must cut the squared error to this fraction of a simpler one's


def apply_curve(knots: Knots, raw: np.ndarray) -> np.ndarray:
    """A monotone cubic through the knots, and the outermost chords beyond them."""
    if not knots:
        return raw
    x, y = np.transpose(knots)
    inside, slopes = np.clip(raw, x[0], x[-1]), np.diff(y) / np.diff(x)
    cubic = scipy.interpolate.PchipInterpolator(x, y)
    return cubic(inside) + (raw - inside) * np.where(raw < x[0], *slopes[[0, -1]])


def fit_curve(raw: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> tuple[Knots, np.ndarray]:
    """The curve, and each value as calibrated without its own group.

    There are never more knots than distinct truths, so between a suite's epochs the curve rises
    smoothly, and does not snap to them.
    """
    folds = np.unique(groups, return_inverse=True)[1] % _FOLDS
    levels = len(np.unique(truth))
    counts = {2, 3, 5, 8, levels}
    most = min(levels, _MOST_KNOTS, len(raw) // 4) if folds.any() else 0
    best, best_values = [], raw
    for count in sorted(count for count in counts if 2 <= count <= most):
        values = np.empty_like(raw)
        for fold in np.unique(folds):
            out = folds == fold
            values[out] = apply_curve(_knots(raw[~out], truth[~out], count, levels), raw[out])
        if np.sum((values - truth) ** 2) < _WORTHWHILE * np.sum((best_values - truth) ** 2):
            best, best_values = _knots(raw, truth, count, levels), values
    return best, best_values


def _knots(raw: np.ndarray, truth: np.ndarray, count: int, levels: int) -> Knots:
    """The means of each level, or else of equal shares of the sorted raw values."""
    if count == levels:
        bins = [np.flatnonzero(truth == level) for level in np.unique(truth)]
    else:
        bins = np.array_split(np.argsort(raw), count)
    x, y = np.array([(raw[rows].mean(), truth[rows].mean()) for rows in bins if len(rows)]).T
    x, first = np.unique(x, return_index=True)
    rising = scipy.optimize.isotonic_regression(y[first]).x
    return list(zip(x, rising, strict=True)) if len(x) > 1 else []
