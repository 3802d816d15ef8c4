"""How far chance takes an honest posterior's ranks from a uniform distribution."""

from functools import cache

import numpy as np
from scipy.stats import binom

LEVELS = np.linspace(0, 1, 51)
CONFIDENCE = 0.95
_TRIALS = 2000


def share_below(values: np.ndarray) -> np.ndarray:
    """The empirical distribution function of values from 0 to 1, at `LEVELS`."""
    shares = np.mean(values[:, None] <= LEVELS, axis=0)
    shares[0] = 0  # a truth beyond every sample has a rank of exactly 0
    return shares


@cache
def chance_band(count: int) -> np.ndarray:
    """The lowest and highest `share_below` of this many uniform values, by (end, level).

    The whole curve stays inside with probability `CONFIDENCE`. The band's ends are binomial
    quantiles, whose tail probability is set by how often simulated curves cross them anywhere.
    """
    inner, steps = LEVELS[1:-1], np.diff(LEVELS)
    below = np.random.default_rng(0).multinomial(count, steps, _TRIALS).cumsum(axis=1)[:, :-1]
    tails = np.minimum(binom.cdf(below, count, inner), binom.sf(below - 1, count, inner))
    # Just under the quantile, so that curves that tie with it count as inside.
    tail = np.quantile(tails.min(axis=1), 1 - CONFIDENCE, method="lower") * (1 - 1e-6)
    ends = binom.ppf([[tail], [1 - tail]], count, inner) / count
    return np.pad(ends, [(0, 0), (1, 1)], constant_values=(0, 1))
