"""Ridge regression from a cube's features to its labels."""

import numpy as np

_PENALTIES = np.logspace(-7, 2, 28)  # for each cube, on standardised features


def fit_readout(features: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Weights by (feature, target), with the intercepts as a last row.

    Each target has the penalty that best predicts the cubes of a group from all the others.
    """
    mean, scale = features.mean(axis=0), features.std(axis=0) + 1e-12
    centred = labels - labels.mean(axis=0)
    left, values, right = np.linalg.svd((features - mean) / scale, full_matrices=False)
    projected, count = left.T @ centred, len(labels)
    kept = values**2 / (values**2 + count * _PENALTIES[:, None])  # by (penalty, direction)
    misses = centred - (left * kept[:, None]) @ projected
    squares = np.zeros((len(_PENALTIES), labels.shape[1]))
    for group in np.unique(groups):
        rows = left[groups == group]
        rest = np.eye(len(rows)) * (1 + 1e-9) - (rows * kept[:, None]) @ rows.T - 1 / count
        squares += (np.linalg.solve(rest, misses[:, groups == group]) ** 2).sum(axis=1)
    penalties = count * _PENALTIES[squares.argmin(axis=0)]
    slopes = right.T @ (projected * values[:, None] / (values[:, None] ** 2 + penalties))
    slopes /= scale[:, None]
    return np.vstack([slopes, labels.mean(axis=0) - mean @ slopes])


def read_out(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]
