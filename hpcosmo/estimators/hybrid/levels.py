"""Choosing the finest summaries that a cube's χ² allows."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.estimators.hybrid.goodness import Misfit
from hpcosmo.estimators.hybrid.views import View
from hpcosmo.estimators.suite_prior import SuitePrior
from hpcosmo.inference.likelihood import Likelihood
from hpcosmo.inference.posterior import Ranges

_EDGE = 1e-3  # of a range


class Level(NamedTuple):
    words: str
    view: View
    summaries: np.ndarray  # the cube's


class Trial(NamedTuple):
    level: Level
    misfit: Misfit

    def likelihood(self, volume: float, prior: SuitePrior, held: Mapping[str, float]) -> Likelihood:
        emulator, unexplained = self.level.view.emulator, self.misfit.unexplained
        return Likelihood(
            observed=emulator.compressed(self.level.summaries),
            mean=lambda columns: emulator.mean(prior.scaled(columns)),
            covariance=lambda at: emulator.covariance(prior.scaled(at)[0], volume, unexplained),
            ranges=prior.free_ranges(held),
            held=held,
            log_prior=prior.log_density,
        )


def choose_level(
    levels: Iterable[Level], volume: float, prior: SuitePrior, held: Mapping[str, float]
) -> tuple[Trial, str]:
    """The first with a good χ², or else the finest; and why that must be refused, if it must.

    Coarse summaries see few faults, so one that is merely within their limit is no excuse.
    """
    trials = []
    for level in levels:
        trials.append(
            Trial(level, level.view.goodness.misfit(level.summaries, volume, prior, held))
        )
        if trials[-1].misfit.is_good:
            return trials[-1], ""
    if not trials:
        raise UserError("the model's summaries hold only in a box of its training size")
    refused = trials[0].misfit.excess > 1
    return trials[0], _complaint(trials, prior.free_ranges(held)) if refused else ""


def _complaint(trials: list[Trial], ranges: Ranges) -> str:
    fits = ", and ".join(f"{misfit.chi_squared:.0f} for {level.words}" for level, misfit in trials)
    best = trials[-1].misfit.parameters
    at_edge = ", ".join(
        f"{name} = {best[name]:.4g}"
        for name, (low, high) in ranges.items()
        if min(best[name] - low, high - best[name]) < _EDGE * (high - low)
    )
    cause = f"; the best fit is at the prior's edge ({at_edge}), so the truth may lie beyond"
    return (
        f"its summaries lie far outside the training set, {trials[0].misfit.excess:.3g} times as "
        f"far as is accepted: χ² is {fits}{cause if at_edge else ''}"
    )
