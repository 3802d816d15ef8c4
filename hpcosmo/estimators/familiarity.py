"""Telling whether a cube's summaries are like those that a model was trained on."""

import numpy as np

from hpcosmo.dataset.cubes import Cube
from hpcosmo.estimators.protocol import State, TrainingJob
from hpcosmo.parallel.sharing import map_over_ranks

_MOST_CUBES = 400
_MARGIN = 3.0  # times the distance of the farthest training or validation cube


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
    return {"familiar.mean": mean, "familiar.whitening": whitening / farthest}


def distance(state: State, cube: Cube, volume: float) -> float:
    """Over that of the farthest known cube, allowing for a small box's scatter; 0 if unknown."""
    if "familiar.mean" not in state:
        return 0.0
    apart = (cube.summaries - state["familiar.mean"]) @ state["familiar.whitening"]
    return float(np.linalg.norm(apart)) * min(volume, 1) ** 0.5


def complaint(state: State, cube: Cube, volume: float) -> str | None:
    if (found := distance(state, cube, volume)) <= _MARGIN:
        return None
    return (
        f"its density summaries lie far outside the training set, {found:.3g} times as far as any "
        "cube there; check that it holds all the dark matter, in real space, at the model's "
        "redshift, or train a model on cubes like it"
    )
