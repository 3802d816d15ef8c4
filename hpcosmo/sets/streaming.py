"""Fitting random-feature ridge regression to blocks of rows that are read as they are needed."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.distance import pdist

from hpcosmo.compute import checkpoints
from hpcosmo.core.chunks import pieces
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log, progress
from hpcosmo.parallel.stopping import Stopped, stop_requested
from hpcosmo.parallel.teams import ALONE, Team
from hpcosmo.sets.normal_equations import NormalEquations
from hpcosmo.sets.random_features import RandomFeatures
from hpcosmo.sets.sizes import PILOT_ROWS, ROWS_PER_PASS

Rows = tuple[np.ndarray, np.ndarray]  # inputs and targets
Block = Callable[[], Rows]
Loss = Callable[[np.ndarray, np.ndarray], float]  # of predictions and targets

_BANDWIDTHS = 2.0 ** np.arange(-2, 4)  # times the median distance between rows
_PENALTIES = 10.0 ** np.arange(-7, 0)  # times the trace of the centred ZᵀZ
_PILOT_FEATURES, _PILOT_BLOCKS = 2000, 160
_DISTANCE_ROWS, _ORIGIN_ROWS = 500, 1000  # enough for a median distance, and for a mean
_SECONDS_BETWEEN_CHECKPOINTS = 120.0


class Fit(NamedTuple):
    bandwidth: float
    penalty: float
    weights: np.ndarray  # (feature, target), with the intercepts as a last row


def predict(
    features: RandomFeatures, bandwidth: float, weights: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    slopes = torch.as_tensor(weights[:-1], dtype=torch.float32, device=features.device)
    passes = pieces(len(rows), ROWS_PER_PASS)
    parts = [features(rows[part], bandwidth).T @ slopes for part in passes]
    return torch.cat(parts).cpu().numpy() + weights[-1]


@dataclass(frozen=True)
class StreamedRidge:
    """A bandwidth or penalty that is None is chosen to minimise `loss` on the validation blocks.

    Every rank of the team calls `fit` with the same blocks, and reads only its share of them.
    """

    features: int
    bandwidth: float | None
    penalty: float | None
    seed: int
    loss: Loss
    team: Team = ALONE
    device: str = "cpu"

    def fit(
        self,
        training: Sequence[Block],
        validation: Sequence[Block],
        checkpoint: Path | None = None,
        refit: bool = False,
    ) -> Fit:
        """With `refit`, the validation rows join the fit once they have chosen the penalty."""
        sample, block_rows = self._sample(training)
        saved = self._load(checkpoint)
        bandwidth = saved.get("bandwidth") or self.bandwidth or self._pilot(sample, validation)
        features = RandomFeatures(sample[0].shape[1], self.features, self.seed, self.device)
        equations = _equations(features, bandwidth, sample)
        if checkpoint and saved:
            self._restore(checkpoint, saved, equations)
        done = saved.get("done", 0)
        del sample, saved
        accumulate = partial(self._accumulate, equations, features, bandwidth, block_rows)
        accumulate(training, done, checkpoint)
        fit = self._best(equations, features, bandwidth, validation)[1]
        if refit and validation:
            self._keep_sums_on_root(equations)
            accumulate(validation, 0, None)
            weights = equations.solve(fit.penalty)
            fit = fit if weights is None else fit._replace(weights=weights)
        return fit

    def _sample(self, blocks: Sequence[Block]) -> tuple[Rows, int]:
        """Rows from all over the blocks, and the most rows that one of those blocks has."""
        rng = np.random.default_rng(self.seed)
        chosen = rng.permutation(len(blocks))[:_PILOT_BLOCKS]
        parts, most = [], 1
        for number in chosen:
            inputs, targets = blocks[number]()
            rows = rng.permutation(len(inputs))[: PILOT_ROWS // len(chosen)]
            parts.append((inputs[rows], targets[rows]))
            most = max(most, len(inputs))
        return _joined(parts), most

    def _pilot(self, sample: Rows, validation: Sequence[Block]) -> float:
        """The best bandwidth for a smaller model, fitted to the sample."""
        count = min(self.features, _PILOT_FEATURES)
        features = RandomFeatures(sample[0].shape[1], count, self.seed, self.device)
        distances = pdist(_thinned(sample[0], _DISTANCE_ROWS))
        typical = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        losses = {}
        with progress("choose the bandwidth", len(_BANDWIDTHS)) as advance:
            for bandwidth in (typical * _BANDWIDTHS).tolist():
                equations = _equations(features, bandwidth, sample)
                own = self.team.share(len(sample[0]))
                add_rows(equations, features, bandwidth, (sample[0][own], sample[1][own]))
                self._add_up(equations)
                losses[bandwidth] = self._best(equations, features, bandwidth, validation)[0]
                advance()
        best = min(losses, key=losses.__getitem__)
        log.info("bandwidth %.4g, or %g times the median distance", best, best / typical)
        return best

    def _accumulate(
        self,
        equations: NormalEquations,
        features: RandomFeatures,
        bandwidth: float,
        block_rows: int,
        blocks: Sequence[Block],
        done: int,
        checkpoint: Path | None,
    ) -> None:
        """Leaves every rank with the sums of all. A checkpoint holds those of the first blocks."""
        team, per_rank = self.team, max(1, ROWS_PER_PASS // block_rows)
        rounds = range(done, len(blocks), per_rank * team.size)
        last_saved = time.monotonic()
        with progress("sum ZᵀZ", len(rounds)) as advance:
            for first in rounds:
                done = min(first + rounds.step, len(blocks))
                if own := [read() for read in blocks[first + team.rank : done : team.size]]:
                    add_rows(equations, features, bandwidth, _joined(own))
                due = time.monotonic() - last_saved > _SECONDS_BETWEEN_CHECKPOINTS
                stopping, saving = np.any(team.gather((stop_requested(), due)), axis=0)
                if checkpoint and (stopping or saving):
                    state = {"bandwidth": float(bandwidth), "done": done}
                    self._save(checkpoint, equations, state)
                    last_saved = time.monotonic()
                if checkpoint and stopping:
                    raise Stopped
                advance()
        self._add_up(equations)

    def _load(self, path: Path | None) -> checkpoints.Checkpoint:
        """The checkpoint, if there is one. Rank 0 reads it, and alone gets the sums."""
        team, fields = self.team, ("sums", "origin", "bandwidth", "done")
        saved = team.together(
            lambda: checkpoints.load_checkpoint(path, fields) if path and team.rank == 0 else {}
        )
        shared = team.gather({name: saved[name] for name in saved if name != "sums"})[0]
        return saved or shared

    def _restore(
        self, path: Path, saved: checkpoints.Checkpoint, equations: NormalEquations
    ) -> None:
        wanted = {"origin": equations.origin}
        if self.team.rank == 0:
            wanted["sums"] = equations.sums
        self.team.together(lambda: checkpoints.require_same_shapes(path, saved, wanted))
        for name, tensor in wanted.items():
            tensor.copy_(saved[name])

    def _save(self, path: Path, equations: NormalEquations, state: dict[str, float]) -> None:
        def write() -> None:
            if self.team.rank == 0:
                tensors = {"sums": equations.sums, "origin": equations.origin}
                checkpoints.save_checkpoint(path, tensors | state)

        self._add_up(equations)
        self.team.together(write)
        self._keep_sums_on_root(equations)

    def _keep_sums_on_root(self, equations: NormalEquations) -> None:
        """So that the next sum over the ranks counts the rows so far only once."""
        if self.team.rank != 0:
            equations.sums.zero_()

    def _add_up(self, equations: NormalEquations) -> None:
        if self.team.size > 1:
            sums = equations.sums.cpu()
            self.team.sum(sums.numpy(), in_place=True)
            equations.sums.copy_(sums)

    def _best(
        self,
        equations: NormalEquations,
        features: RandomFeatures,
        bandwidth: float,
        validation: Sequence[Block],
    ) -> tuple[float, Fit]:
        """The ranks share the penalties, and one pass over the validation blocks scores all."""
        team, scale = self.team, max(equations.variance, 1e-6)
        penalties = [self.penalty] if self.penalty else (scale * _PENALTIES).tolist()
        solved = zip(penalties, team.map(equations.solve, penalties), strict=True)
        fits = [Fit(bandwidth, penalty, found) for penalty, found in solved if found is not None]
        if not fits:
            raise UserError(f"a penalty of {self.penalty} is too small to solve with; raise it")
        if not validation:
            return 0.0, fits[0]
        weights = np.hstack([fit.weights for fit in fits])

        def score(block: Block) -> Rows:
            inputs, targets = block()
            return predict(features, bandwidth, weights, inputs), targets

        predictions, targets = _joined(team.map(score, validation))
        losses = [self.loss(part, targets) for part in np.hsplit(predictions, len(fits))]
        return min(losses), fits[np.argmin(losses)]


def add_rows(
    equations: NormalEquations, features: RandomFeatures, bandwidth: float, rows: Rows
) -> None:
    for part in pieces(len(rows[0]), ROWS_PER_PASS):
        inputs, targets = rows[0][part], rows[1][part]
        columns = torch.empty((equations.width, len(inputs)), device=features.device)
        features(inputs, bandwidth, columns[: features.count])
        columns[features.count : -1] = torch.tensor(targets).T
        equations.add(columns)


def _equations(features: RandomFeatures, bandwidth: float, sample: Rows) -> NormalEquations:
    """Empty sums, about an origin near the mean of the sample's features and targets."""
    inputs, targets = sample
    mean_features = features(_thinned(inputs, _ORIGIN_ROWS), bandwidth).mean(dim=1)
    mean_targets = torch.tensor(targets.mean(axis=0)).to(mean_features)
    return NormalEquations(torch.cat([mean_features, mean_targets]), features.count)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most that many of the rows, evenly spaced."""
    return rows[:: math.ceil(len(rows) / most)]


def _joined(parts: Sequence[Rows]) -> Rows:
    inputs, targets = zip(*parts, strict=True)
    return np.concatenate(inputs), np.concatenate(targets)
