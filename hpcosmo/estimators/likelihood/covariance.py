"""Covariances of ln P in bands. In the logarithm they hardly depend on the cosmology."""

import numpy as np

from hpcosmo.estimators.likelihood.bands import Bands

_NONLINEAR_K = 0.1  # h/Mpc; where mode coupling and theory errors set in
_COUPLING = 0.005  # fully correlated scatter of non-linear bands in a box of 1 Gpc/h
_THEORY_ERROR = {"halofit": 0.03, "hmcode": 0.02}
_THEORY_COHERENCE = 0.5  # in ln k


def sample_variance(bands: Bands, box_size: float) -> np.ndarray:
    """Gaussian mode counting, plus the coupling of non-linear modes."""
    coupling = _COUPLING * (1000 / box_size) ** 1.5 * _nonlinearity(bands.k)
    return np.diag(1 / bands.modes) + np.outer(coupling, coupling)


def theory_error(bands: Bands, theory: str) -> np.ndarray:
    """A smooth, unknown misfit between the fitting formula and N-body results."""
    size = _THEORY_ERROR[theory] * _nonlinearity(bands.k)
    distance = np.log(bands.k[:, None] / bands.k) / _THEORY_COHERENCE
    return np.outer(size, size) * np.exp(-(distance**2) / 2)


def simulated_variance(bands: Bands, box_size: float, spectra: np.ndarray) -> np.ndarray:
    """The scatter of (run, bin) spectra at one cosmology.

    A few runs give a poor inverse, so their covariance is shrunk towards the analytic shape.
    """
    from sklearn.covariance import oas

    root = np.linalg.cholesky(sample_variance(bands, box_size))
    log_power = np.log([bands.average(power) for power in spectra])
    shrunk, _ = oas(np.linalg.solve(root, log_power.T).T)
    return root @ shrunk @ root.T * len(spectra) / (len(spectra) - 1)


def _nonlinearity(k: np.ndarray) -> np.ndarray:
    return k**2 / (k**2 + _NONLINEAR_K**2)
