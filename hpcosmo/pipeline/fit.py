"""Fitting one spectrum from a text file, with no simulations at hand."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import chdtrc

from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.core.progress import log
from hpcosmo.cosmology.parameters import require_physical
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable
from hpcosmo.estimators.likelihood import covariance
from hpcosmo.estimators.likelihood.bands import Bands, matching_shells
from hpcosmo.estimators.likelihood.maximise import PARAMETERS, BestFit, maximise
from hpcosmo.models.prediction import Prediction, as_prediction
from hpcosmo.statistics.spectrum_file import SpectrumFile, read_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

OMEGA_M_BOUNDS = (0.07, 0.7)
SIGMA_8_BOUNDS = (0.45, 1.25)
_LEAST_DARK_MATTER = 0.015
_BANDS = 40
_RUNS_PER_TABLE = 5
_MOST_ZOOMS = 4
_POOR_FIT = 0.01  # the chance of a larger χ²


def fit_spectrum_file(
    path: Path,
    fixed: FixedParameters,
    box_size: float | None = None,
    redshift: float | None = None,
    k_max: float = 0.5,
    theory: str = "hmcode",
    comm: Intracomm | None = None,
) -> Prediction:
    """`box_size` (Mpc/h) and `redshift` default to the file's header; the latter then to 0."""
    spectrum = read_spectrum(path)
    box_size = _agreed(path, spectrum, "box_size", box_size)
    redshift = _agreed(path, spectrum, "redshift", redshift) or 0.0
    if box_size is None:
        raise UserError(f"{path}: does not state its box size; give --box-size in Mpc/h")
    require_positive("the box size", box_size)
    require_positive("k_max", k_max)
    require_choice("theory", theory, ("halofit", "hmcode"))
    require_physical(redshift=redshift)
    try:
        bands = Bands(spectrum.k, _modes(spectrum, box_size, k_max), box_size, k_max, _BANDS)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None

    # Particles that began on a lattice have none of their Poisson noise, and a random sample
    # has all of it: half is subtracted, and the other half counted as an error.
    half_noise = spectrum.notes.get("shot_noise", 0.0) / 2
    power = bands.average(spectrum.power) - half_noise
    if power.min() <= 0:
        k = bands.k[np.argmax(power <= 0)]
        raise UserError(f"{path}: has no signal at k = {k:.3g} h/Mpc; lower --k-max below that")
    noise = covariance.sample_variance(bands, box_size) + np.outer(*[half_noise / power] * 2)

    def fit_within(bounds: np.ndarray) -> BestFit:
        omega_m, sigma_8 = map(tuple, bounds)
        table = SpectrumTable(fixed, omega_m, sigma_8, theory, redshift, comm, _RUNS_PER_TABLE)
        centre = np.sqrt(np.prod(omega_m))
        return maximise(
            table, bands, power, noise + covariance.theory_error(bands, theory, fixed, centre)
        )

    lowest = max(OMEGA_M_BOUNDS[0], fixed.least_omega_m + _LEAST_DARK_MATTER)
    best = _zoom_in(fit_within, np.array([(lowest, OMEGA_M_BOUNDS[1]), SIGMA_8_BOUNDS]))
    log.info(
        "χ² = %.1f for %d degrees of freedom; held fixed: Ωb = %.4g, h = %g, n_s = %g, z = %g",
        *(best.chi_squared, best.degrees_of_freedom),
        *(fixed.baryons(best.values[0]), fixed.values["h"], fixed.values["n_s"], redshift),
    )
    scatter = best.covariance
    if chdtrc(best.degrees_of_freedom, best.chi_squared) < _POOR_FIT:
        log.warning("the fit is poor, so its errors are widened; check those values and the units")
        scatter = scatter * best.chi_squared / best.degrees_of_freedom
    return as_prediction(PARAMETERS, best.values, scatter, best.at_bound)


def _zoom_in(fit_within: Callable[[np.ndarray], BestFit], limits: np.ndarray) -> BestFit:
    """Fit on a rough table of the whole range, then on an accurate one around the result."""
    best = fit_within(limits)
    for _ in range(_MOST_ZOOMS):
        # Rounding lets similar spectra share cached CAMB runs.
        centre = np.log(best.values).round(1)
        reach = np.maximum(0.2, 6 * best.errors / best.values).round(1)
        bounds = np.clip(np.exp([centre - reach, centre + reach]), *limits.T).T
        best = fit_within(bounds)
        at_limit = np.isclose(best.values[:, None], limits, rtol=0.01).any(axis=1)
        if not (best.at_bound & ~at_limit).any():
            break
    return best


def _agreed(path: Path, spectrum: SpectrumFile, name: str, given: float | None) -> float | None:
    stated = spectrum.notes.get(name)
    if stated is None:
        return given
    if given is not None and not math.isclose(given, stated, rel_tol=1e-3, abs_tol=1e-3):
        option = "--" + name.replace("_", "-")
        raise UserError(f"{path}: its header has {name} = {stated:g}; leave out {option}")
    return stated


def _modes(spectrum: SpectrumFile, box_size: float, k_max: float) -> np.ndarray:
    """Independent modes per bin: the file's, checked against the box, or else the box's."""
    k = spectrum.k
    if len(k) < 2:
        raise UserError("holds fewer than two bins")
    used = slice(0, max(2, int(np.searchsorted(k, k_max, side="right"))))
    shells = matching_shells(k[used], box_size)
    expected = k**2 * np.gradient(k) * box_size**3 / (4 * np.pi**2)
    expected = shells.modes if shells else expected[used]
    if spectrum.modes is None:
        return expected
    ratio = spectrum.modes[used].sum() / expected.sum()
    for counted in (1, 2):  # some codes count k and −k apart
        if abs(np.log(ratio / counted)) < 0.3:
            return spectrum.modes / counted
    raise UserError(
        f"its third column counts {ratio:.3g} times the modes of a {box_size:g} Mpc/h box; "
        "check --box-size, or drop the column if it holds something else"
    )
