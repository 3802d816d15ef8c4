"""A matrix of Rényi divergences between 200 sets, beside a plain loop over scipy's KD-trees."""

from functools import partial
from itertools import permutations

import numpy as np
from harness import race, report
from scipy.spatial import KDTree
from scipy.special import gamma

from hpcosmo.sets import divergence_matrix

ALPHA, K = 0.9, 5


def plain_loop(sets: list[np.ndarray]) -> np.ndarray:
    """Each tree, and each set's own distances, are worked out once."""
    trees, matrix = list(map(KDTree, sets)), np.zeros((len(sets), len(sets)))
    own = [tree.query(points, [K + 1])[0] for tree, points in zip(trees, sets, strict=True)]
    bias = gamma(K) ** 2 / gamma(K - ALPHA + 1) / gamma(K + ALPHA - 1)
    for i, j in permutations(range(len(sets)), 2):
        ratios = (own[i] / trees[j].query(sets[i], [K])[0]) ** sets[i].shape[1]
        ratios *= (len(sets[i]) - 1) / len(sets[j])
        matrix[i, j] = np.log(bias * np.mean(ratios ** (1 - ALPHA))) / (ALPHA - 1)
    return matrix


def same(results: dict[str, np.ndarray]) -> None:
    np.testing.assert_allclose(*results.values(), atol=1e-4)


def main(sizes: list[int]) -> None:
    rng = np.random.default_rng(0)
    for count, points, dimensions in ((200, 50, 1), (200, 200, 3), (40, 2000, 2)):
        sets = [rng.normal(rng.random(), 1, (points, dimensions)) for _ in range(count)]
        contenders = {
            "hpcosmo": partial(divergence_matrix, sets, alpha=ALPHA, k=K),
            "KD-trees": partial(plain_loop, sets),
        }
        report("Divergences", f"{count} sets of {points} in {dimensions}D", race(contenders, same))
