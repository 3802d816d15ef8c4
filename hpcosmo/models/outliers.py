"""Telling whether a cube's summaries are like those that a model was trained on."""

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.dataset.cubes import Cube
from hpcosmo.estimators.job import State, TrainingJob

PREFIX = "familiar."  # of its arrays in a model's state

_MOST_CUBES = 400


def learn(job: TrainingJob) -> State:
    """A Mahalanobis metric of the training cubes, in which 1 is the refusal threshold. Collective.

    With n cubes, (4/n)² is added to each variance of the standardised summaries. The threshold is
    1.3 + 8/√n times the farthest known cube: few cubes show less of what is normal.
    """
    rng = np.random.default_rng(job.seed)
    known, held_out = (
        job.dataset.summaries_of(rng.permutation(part)[:_MOST_CUBES], job.comm)
        for part in (job.split.train, job.split.validation)
    )
    mean = known.mean(axis=0)
    # Our own summaries are of order 1, and a table's of any size.
    least_scale = 1e-6 * (1.0 if job.dataset.grids else np.abs(mean).clip(1e-300))
    scale = known.std(axis=0) + least_scale
    standardised = (known - mean) / scale
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(known))
    whitening = axes / np.sqrt(variances.clip(0) + (4 / len(known)) ** 2) @ axes.T / scale[:, None]
    farthest = np.linalg.norm((np.vstack([known, held_out]) - mean) @ whitening, axis=1).max()
    threshold = (1.3 + 8 / np.sqrt(len(known))) * farthest
    return {f"{PREFIX}mean": mean, f"{PREFIX}whitening": whitening / threshold}


def distance(state: State, cube: Cube, volume: float) -> float:
    """The distance divided by the refusal threshold, which is wider for small boxes.

    It is 0 for a model that has no metric. `volume` is the cube's, in training cubes.
    """
    if f"{PREFIX}mean" not in state:
        return 0.0
    offset = np.array(list(cube.summaries.values())) - state[f"{PREFIX}mean"]
    return float(np.linalg.norm(offset @ state[f"{PREFIX}whitening"])) * min(volume, 1) ** 0.5


def require_familiar(state: State, cube: Cube, volume: float, name: str, remedy: str) -> None:
    if (found := distance(state, cube, volume)) > 1:
        raise UserError(
            f"{name}: its summaries lie far outside the training set, {found:.3g} times as far as "
            f"is accepted; {remedy}"
        )
