"""The Gaussian likelihood of ln P in bands, maximised by Nelder–Mead."""

from itertools import product
from typing import NamedTuple

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.cosmology.spectra import SpectrumTable
from hpcosmo.estimators.likelihood.bands import Bands

PARAMETERS = ["omega_m", "sigma_8"]


class BestFit(NamedTuple):
    values: np.ndarray  # in the order of PARAMETERS
    covariance: np.ndarray
    at_bound: np.ndarray
    chi_squared: float
    degrees_of_freedom: int

    @property
    def errors(self) -> np.ndarray:
        return np.sqrt(self.covariance.diagonal())


def log_misfit(
    table: SpectrumTable, bands: Bands, band_power: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """ln(measured / theory), less the amount by which the ln of a noisy power is biased."""
    theory = bands.average_theory(table.power(bands.theory_k, *parameters))
    return np.log(band_power / theory) - bands.log_bias


def maximise(
    table: SpectrumTable, bands: Bands, band_power: np.ndarray, covariance: np.ndarray
) -> BestFit:
    """The best (Ωm, σ8) inside the table's bounds, with errors from the curvature there."""
    low, width = table.bounds[:, 0], np.ptp(table.bounds, axis=1)
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))

    def residuals(unit_point: np.ndarray) -> np.ndarray:
        return whiten @ log_misfit(table, bands, band_power, low + width * unit_point)

    def chi_squared(angles: np.ndarray) -> float:
        return float(np.sum(residuals(np.sin(angles) ** 2) ** 2))

    # A parameter is low + width × sin²(angle): the search then keeps to the bounds without
    # flattening the simplex against them. It starts from the best point of a coarse grid.
    start = min(map(np.array, product(np.linspace(0.3, 1.3, 4), repeat=2)), key=chi_squared)
    best = scipy.optimize.minimize(
        chi_squared, start, method="Nelder-Mead", options={"xatol": 1e-5}
    )
    point = np.sin(best.x) ** 2
    slopes = scipy.optimize.approx_fprime(point, residuals, 1e-4)
    flat_prior = 12 * np.eye(2)  # the inverse variance of a uniform draw
    scatter = np.outer(width, width) * np.linalg.inv(slopes.T @ slopes + flat_prior)
    at_bound = np.minimum(point, 1 - point) < 1e-3
    return BestFit(low + width * point, scatter, at_bound, best.fun, len(band_power) - 2)
