"""Telling whether a cube's summaries are like those that a model was trained on."""

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.estimators.protocol import State, TrainingJob
from hpcosmo.parallel.sharing import map_over_ranks

_MOST_CUBES = 400


def summaries_of(job: TrainingJob, cubes: np.ndarray) -> np.ndarray:
    """By (cube, summary). A job's estimators share them. Collective."""
    missing = [cube for cube in cubes.tolist() if cube not in job.summaries]
    found = map_over_ranks(job.comm, missing, lambda row: job.cube(row).summaries, "summarise")
    job.summaries.update(zip(missing, found, strict=True))
    return np.array([job.summaries[cube] for cube in cubes.tolist()])


def learn(job: TrainingJob) -> State:
    """The Mahalanobis metric of the training cubes, made rounder the fewer they are. Collective."""
    rng = np.random.default_rng(job.seed)
    known, held_out = (
        summaries_of(job, rng.permutation(part)[:_MOST_CUBES]) for part in job.split[:2]
    )
    mean, scale = known.mean(axis=0), known.std(axis=0) + 1e-6
    scaled = (known - mean) / scale
    variances, axes = np.linalg.eigh(scaled.T @ scaled / len(known))
    whitening = axes / np.sqrt(variances.clip(0) + (4 / len(known)) ** 2) @ axes.T / scale[:, None]
    farthest = np.linalg.norm((np.vstack([known, held_out]) - mean) @ whitening, axis=1).max()
    margin = 1.3 + 8 / np.sqrt(len(known))  # few cubes show less of what is normal
    return {"familiar.mean": mean, "familiar.whitening": whitening / (margin * farthest)}


def distance(state: State, cube: Cube, volume: float) -> float:
    """Over the most that is accepted, allowing for a small box's scatter; 0 if unknown."""
    if "familiar.mean" not in state:
        return 0.0
    apart = (cube.summaries - state["familiar.mean"]) @ state["familiar.whitening"]
    return float(np.linalg.norm(apart)) * min(volume, 1) ** 0.5


def complaint(state: State, cube: Cube, volume: float) -> str | None:
    if (found := distance(state, cube, volume)) <= 1:
        return None
    return (
        f"its density summaries lie far outside the training set, {found:.3g} times as far as is "
        "accepted; check that it holds all the dark matter, not a random sample, in real space and "
        "at the model's redshift, or train a model on cubes like it"
    )
