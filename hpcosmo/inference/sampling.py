"""Weighted draws from a smooth density in a box, by adaptive importance sampling.

Each round draws from a proposal that was fitted to the round before. The density is tempered at
first, so that the draws close in on it. It is evaluated on thousands of points a call, and needs
far fewer of them than a Markov chain does.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.inference.polynomials import monomials, powers_up_to

_ROUND = 2048  # draws
_KEPT_SHARE = 0.1  # of a round's draws, as the effective sample size that tempering leaves
_MOST_ROUNDS = 40
_WANTED = 3000  # effective draws
_TAILS = 4  # degrees of freedom of the proposal's Student's t


class Draws(NamedTuple):
    points: np.ndarray  # by (draw, parameter), in the unit box
    weights: np.ndarray  # they sum to 1
    log_density: np.ndarray


def draw_from(log_density: Callable[[np.ndarray], np.ndarray], dimensions: int) -> Draws:
    """`log_density` takes points by (draw, parameter) in the unit box, and need not be normalised.

    The same density always gives the same draws.
    """
    sequence = scipy.stats.qmc.Sobol(dimensions, seed=0)
    points, log_proposal = sequence.random(_ROUND), np.zeros(_ROUND)
    settled: list[tuple[np.ndarray, ...]] = []
    for number in range(_MOST_ROUNDS):
        values = np.nan_to_num(log_density(points), nan=-1e300, neginf=-1e300)
        power = _tempering(values, log_proposal)
        weights = scipy.special.softmax(power * values - log_proposal)
        if power == 1 or number >= _MOST_ROUNDS // 2:
            untempered = scipy.special.softmax(values - log_proposal)
            settled.append((points, untempered * _effective_size(untempered), values))
            if sum(one[1].sum() for one in settled) >= _WANTED:
                break
        points, log_proposal = _propose(points, weights, sequence.random(_ROUND))
    points, weights, values = map(np.concatenate, zip(*settled, strict=True))
    return Draws(points, weights / weights.sum(), values)


@cache
def sobol_points(count: int, dimensions: int) -> np.ndarray:
    """Evenly spread in the unit box, and always the same. `count` is a power of 2."""
    return scipy.stats.qmc.Sobol(dimensions, seed=0).random(count)


def _effective_size(weights: np.ndarray) -> float:
    return float(1 / (weights**2).sum())


def _tempering(values: np.ndarray, log_proposal: np.ndarray) -> float:
    """The highest power of the density that leaves enough draws, or else leaves the most."""
    powers = np.geomspace(1, 1e-9, 91)
    weights = scipy.special.softmax(np.outer(powers, values) - log_proposal, axis=1)
    sizes = np.array(list(map(_effective_size, weights)))
    return float(powers[np.argmax(sizes >= min(_KEPT_SHARE * len(values), sizes.max()))])


def _propose(
    points: np.ndarray, weights: np.ndarray, uniform: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """New points like the weighted ones, and the ln of the proposal's density at them.

    Each parameter is drawn from a Student's t, cut to the box, around a cubic in those after
    it. That follows curved degeneracies, best if the least constrained parameters come last.
    """
    drawn, log_proposal = np.empty_like(uniform), np.zeros(len(uniform))
    centre, root = weights @ points, np.sqrt(weights)
    student = scipy.stats.t(_TAILS)
    for axis in reversed(range(points.shape[1])):
        given = slice(axis + 1, None)
        powers = powers_up_to(3, points.shape[1] - axis - 1)
        terms = monomials(points[:, given] - centre[given], powers)
        curve = np.linalg.lstsq(terms * root[:, None], points[:, axis] * root)[0]
        width = 1.1 * np.sqrt(weights @ (points[:, axis] - terms @ curve) ** 2) + 1e-9
        middle = (monomials(drawn[:, given] - centre[given], powers) @ curve).clip(0, 1)
        low, high = student.cdf(-middle / width), student.cdf((1 - middle) / width)
        offset = student.ppf(low + uniform[:, axis] * (high - low))
        drawn[:, axis] = (middle + width * offset).clip(0, 1)
        log_proposal += student.logpdf(offset) - np.log(width * (high - low))
    return drawn, log_proposal
