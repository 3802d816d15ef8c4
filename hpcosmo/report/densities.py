"""A posterior's marginal densities, from GetDist.

`getdist.plots` is not used: it draws through pyplot, and importing it changes the backend of the
caller's session.
"""

import io
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import combinations

import numpy as np
from getdist import MCSamples
from getdist.densities import Density1D, Density2D

from hpcosmo.inference.posterior import Posterior

_FEWEST_SAMPLES = 10  # effective ones, for a density
# The automatic width in one dimension leaves a flat marginal ragged; this one is in units of σ.
_SETTINGS = {"smooth_scale_1D": 0.3, "fine_bins": 256, "fine_bins_2D": 96}


def marginal_densities(
    posterior: Posterior, names: Sequence[str]
) -> tuple[dict[int, Density1D], dict[tuple[int, int], Density2D]]:
    """Of each parameter and each pair, by their places in `names`, corrected at the prior's bounds.

    A parameter with too few distinct samples has none.
    """
    kept = posterior.weights > 1e-9 * posterior.weights.max()
    weights = posterior.weights[kept]
    columns = posterior.samples[kept][:, [posterior.names.index(name) for name in names]]
    places = np.flatnonzero(np.ptp(columns, axis=0) > 0).tolist()
    if not places or 1 / (weights @ weights) < _FEWEST_SAMPLES:
        return {}, {}
    keys = {place: f"p{place}" for place in places}  # GetDist restricts names
    ranges = {
        key: [bound if np.isfinite(bound) else None for bound in posterior.ranges[names[place]]]
        for place, key in keys.items()
    }
    with _quietly():
        samples = MCSamples(
            samples=columns[:, places],
            weights=weights,
            names=list(keys.values()),
            ranges=ranges,
            sampler="uncorrelated",
            settings=_SETTINGS,
        )
        singles = {place: samples.get1DDensity(key) for place, key in keys.items()}
        pairs = {(x, y): samples.get2DDensity(keys[x], keys[y]) for x, y in combinations(places, 2)}
    return singles, pairs


@contextmanager
def _quietly() -> Iterator[None]:
    """GetDist prints, and its logging would give the root logger a lasting handler."""
    handler = logging.NullHandler()
    logging.getLogger().addHandler(handler)
    try:
        with redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.getLogger().removeHandler(handler)
