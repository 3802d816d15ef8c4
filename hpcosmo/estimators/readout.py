"""Ridge regression from a cube's features to its labels."""

import numpy as np

from hpcosmo.estimators.job import State, TrainingJob

_PENALTIES = np.logspace(-7, 2, 28)  # for each cube, on standardised features


def fit_readout_on(job: TrainingJob, features: np.ndarray) -> State:
    """`fit_readout`, for features by (training cube, feature)."""
    train = job.split.train
    labels, solvers = job.labels[train], job.solvers_of(train)
    return fit_readout(features, labels, job.simulations_of(train), solvers)


def fit_readout(
    features: np.ndarray, labels: np.ndarray, simulations: np.ndarray, solvers: np.ndarray | None
) -> State:
    """The "readout": weights by (feature, target), with the intercepts as a last row.

    Each target has the penalty that best predicts each simulation from all the others. Those
    predictions are "left_out"; "unseen_solver" has each family of solvers predicted from the rest.
    """
    scale = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1.0)
    misses = _left_out_misses((features - features.mean(axis=0)) / scale, labels, simulations)
    best = (misses**2).sum(axis=1).argmin(axis=0)

    def fit(rows: np.ndarray | slice) -> np.ndarray:
        mean, wanted = features[rows].mean(axis=0), labels[rows]
        left, values, right = np.linalg.svd((features[rows] - mean) / scale, full_matrices=False)
        shrunk = values[:, None] / (values[:, None] ** 2 + len(wanted) * _PENALTIES[best])
        slopes = right.T @ (left.T @ (wanted - wanted.mean(axis=0)) * shrunk) / scale[:, None]
        return np.vstack([slopes, wanted.mean(axis=0) - mean @ slopes])

    state = {"readout": fit(slice(None)), "left_out": labels - misses[best, :, range(len(best))].T}
    if solvers is not None and len(families := np.unique(solvers)) > 1:
        state["unseen_solver"] = np.empty_like(labels)
        for own in solvers == families[:, None]:
            state["unseen_solver"][own] = read_out(fit(~own), features[own])
    return state


def read_out(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _left_out_misses(standard: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's misses in a fit without it, by (penalty, cube, target).

    With the hat matrix H of the whole fit and its residuals r, they are (1 − H_gg)⁻¹ r_g.
    """
    centred, count = labels - labels.mean(axis=0), len(labels)
    left, values, _ = np.linalg.svd(standard, full_matrices=False)
    kept = values**2 / (values**2 + count * _PENALTIES[:, None])  # by (penalty, direction)
    misses = centred - left @ (kept[:, :, None] * (left.T @ centred))
    for group in np.unique(groups):
        rows = left[own := groups == group]
        rest = np.eye(len(rows)) * (1 + 1e-9) - (rows * kept[:, None]) @ rows.T - 1 / count
        misses[:, own] = np.linalg.solve(rest, misses[:, own])
    return misses
