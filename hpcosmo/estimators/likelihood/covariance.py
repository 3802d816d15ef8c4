"""Covariances of ln P in bands. In the logarithm they hardly depend on the cosmology."""

import numpy as np

from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.estimators.likelihood.bands import Bands

_NONLINEAR_K = 0.05  # h/Mpc; where mode coupling and theory errors set in
_COUPLING = 0.005  # fully correlated scatter of non-linear bands in a box of 1 Gpc/h
_THEORY_ERROR = {"halofit": 0.045, "hmcode": 0.02}  # near the concordance cosmology
_ERROR_PER_TILT = 0.065
_THEORY_COHERENCE = 0.8  # in ln k
_WIGGLE_ERROR = 0.4  # per unit of baryon fraction above _USUAL_BARYONS
_USUAL_BARYONS = 0.25


def sample_variance(bands: Bands, box_size: float) -> np.ndarray:
    """Gaussian mode counting, plus the coupling of non-linear modes."""
    coupling = _COUPLING * (1000 / box_size) ** 1.5 * _nonlinearity(bands.k)
    return np.diag(1 / bands.modes) + np.outer(coupling, coupling)


def theory_error(bands: Bands, theory: str, fixed: FixedParameters, omega_m: float) -> np.ndarray:
    """The unknown misfit between a fitting formula and N-body results.

    It is smooth in k, and grows as the spectrum tilts away from the concordance cosmology, near
    which the formulae were calibrated. Strong baryon wiggles add a rough part. Linear theory has
    no such error.
    """
    if theory == "linear":
        return np.zeros((len(bands.k), len(bands.k)))
    cosmology = fixed.at(omega_m)
    baryon_fraction = cosmology.omega_b / omega_m
    tilt = np.log(omega_m * cosmology.h / 0.21)
    tilt += 1.5 * (cosmology.n_s - 0.96) - 1.5 * (baryon_fraction - 0.157)
    smooth_error = np.hypot(_THEORY_ERROR[theory], _ERROR_PER_TILT * tilt)
    rough_error = _WIGGLE_ERROR * max(0, baryon_fraction - _USUAL_BARYONS)
    distance = np.abs(np.log(bands.k[:, None] / bands.k)) / _THEORY_COHERENCE
    errors = smooth_error**2 * np.exp(-(distance**2) / 2) + rough_error**2 * np.exp(-4 * distance)
    onset = _nonlinearity(bands.k)
    return np.outer(onset, onset) * errors


def simulated_variance(bands: Bands, box_size: float, spectra: np.ndarray) -> np.ndarray:
    """The scatter of (run, bin) spectra at one cosmology.

    A few runs give a poor inverse, so their covariance is shrunk towards the analytic shape.
    """
    from sklearn.covariance import oas

    root = np.linalg.cholesky(sample_variance(bands, box_size))
    log_power = np.log([bands.average(power) for power in spectra])
    shrunk, _ = oas(np.linalg.solve(root, log_power.T).T)
    return root @ shrunk @ root.T * len(spectra) / (len(spectra) - 1)


def fitting(covariance: np.ndarray, misfits: np.ndarray, measured: bool) -> np.ndarray:
    """Widened until the (cube, band) misfits have a χ² of at most one a band.

    If it was `measured` on them, it is widened for its own noise too.
    """
    cubes, bands = misfits.shape
    chi_squared = np.trace(np.linalg.solve(covariance, misfits.T @ misfits)) / (cubes - 1)
    return covariance * max(1, chi_squared / bands) * (1 + (2 * bands * measured + 2) / cubes)


def _nonlinearity(k: np.ndarray) -> np.ndarray:
    """Rises from 0 on linear scales to 1 on non-linear ones."""
    return k**2 / (k**2 + _NONLINEAR_K**2)
