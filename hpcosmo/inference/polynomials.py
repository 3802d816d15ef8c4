"""The terms of polynomials in several variables."""

from itertools import combinations_with_replacement

import numpy as np


def powers_up_to(degree: int, variables: int) -> np.ndarray:
    """The exponents, by (term, variable), of every term up to that total degree; lowest first."""
    terms = [
        np.bincount(np.array(factors, int), minlength=variables)
        for order in range(degree + 1)
        for factors in combinations_with_replacement(range(variables), order)
    ]
    return np.reshape(terms, (len(terms), variables))


def monomials(points: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """By (point, term), for points by (point, variable)."""
    terms = np.ones((len(powers), len(points)))
    for values, exponents in zip(points.T, powers.T, strict=True):
        terms *= np.vander(values, exponents.max() + 1, increasing=True).T[exponents]
    return terms.T
