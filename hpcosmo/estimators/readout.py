"""Ridge regression from a cube's features to its labels."""

import numpy as np

from hpcosmo.estimators.job import State, TrainingJob
from hpcosmo.inference.regression import left_out

_PENALTIES = np.logspace(-7, 2, 28)  # for each cube, on standardised features


def fit_readout_on(job: TrainingJob, features: np.ndarray) -> State:
    """`fit_readout`, for features by (training cube, feature)."""
    train = job.split.train
    labels, solvers = job.labels[train], job.solvers_of(train)
    return fit_readout(features, labels, job.simulations_of(train), solvers)


def fit_readout(
    features: np.ndarray,
    labels: np.ndarray,
    simulations: np.ndarray,
    solvers: np.ndarray | None,
    systematics: np.ndarray | None = None,
) -> State:
    """The "readout": weights by (feature, target), with the intercepts as a last row.

    Each target has the penalty that best predicts each simulation from all the others. Those
    predictions are "left_out"; "unseen_solver" has each family of solvers predicted from the rest.
    `systematics`, by (shift, feature), are 1σ shifts that any cube may have.
    """
    scale = np.where(np.ptp(features, axis=0) > 0, features.std(axis=0), 1.0)
    shifts = features[:0] if systematics is None else systematics
    standard, wanted = _centred(features / scale, labels, shifts / scale)
    misses = _left_out_misses(standard, wanted, simulations)
    # Two or three cubes cannot tell the penalties apart, and then the largest is safest.
    tilt = np.linspace(1.001, 1, len(_PENALTIES))[:, None]
    best = ((misses**2).sum(axis=1) * tilt).argmin(axis=0)

    def fit(rows: np.ndarray | slice) -> np.ndarray:
        known, own = features[rows], labels[rows]
        standard, wanted = _centred(known / scale, own, shifts / scale)
        left, values, right = np.linalg.svd(standard, full_matrices=False)
        shrunk = values[:, None] / (values[:, None] ** 2 + len(own) * _PENALTIES[best])
        slopes = right.T @ (left.T @ wanted * shrunk) / scale[:, None]
        return np.vstack([slopes, own.mean(axis=0) - known.mean(axis=0) @ slopes])

    best_misses = misses[best, : len(labels), range(len(best))].T
    state = {"readout": fit(slice(None)), "left_out": labels - best_misses}
    if solvers is not None and len(families := np.unique(solvers)) > 1:
        state["unseen_solver"] = np.empty_like(labels)
        for own in solvers == families[:, None]:
            state["unseen_solver"][own] = read_out(fit(~own), features[own])
    return state


def read_out(weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]


def _centred(
    features: np.ndarray, labels: np.ndarray, shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the fit: the cubes, then the shifts, which should change no label."""
    return (
        np.vstack([features - features.mean(axis=0), shifts * np.sqrt(len(labels))]),
        np.vstack([labels - labels.mean(axis=0), np.zeros((len(shifts), labels.shape[1]))]),
    )


def _left_out_misses(standard: np.ndarray, wanted: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """By (penalty, row, target). Each cube's are from a fit without its group."""
    count = len(groups)
    left, values, _ = np.linalg.svd(standard, full_matrices=False)
    kept = values**2 / (values**2 + count * _PENALTIES[:, None])  # by (penalty, direction)
    misses = wanted - left @ (kept[:, :, None] * (left.T @ wanted))
    for of_cubes, shares in zip(misses[:, :count], kept, strict=True):
        hat_root = np.c_[left[:count] * np.sqrt(shares), np.full(count, count**-0.5)]
        of_cubes[:] = left_out(hat_root, of_cubes, groups)
    return misses
