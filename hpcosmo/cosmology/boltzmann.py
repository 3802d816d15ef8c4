"""One CAMB run, kept on disk."""

import hashlib
from dataclasses import dataclass
from importlib.metadata import version
from types import ModuleType
from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import cache_folder, replacing

THEORIES = ("linear", "halofit", "hmcode")
_CAMB_NAMES = {"halofit": "takahashi", "hmcode": "mead2020"}

# Spectra are tabulated against k × (sound horizon), where the baryon wiggles stand still as
# the parameters change. That covers about 0.0002 < k < 2000 h/Mpc.
LOG_K_HORIZON = np.linspace(np.log(0.02), np.log(2e5), 2048)

REFERENCE_LN_A_S = 3.0
_CAMB_K_MAX = 20.0  # 1/Mpc; a power law continues the spectrum beyond
_CACHE_LAYOUT = 1


class CambOutput(NamedTuple):
    log_power: np.ndarray  # (σ8, LOG_K_HORIZON), ln of (Mpc/h)³
    log_horizon: np.ndarray  # ln of the drag-epoch sound horizon in Mpc/h
    log_sigma_8: np.ndarray  # at REFERENCE_LN_A_S


@dataclass(frozen=True)
class CambRun:
    """One transfer function (flat, massless neutrinos), and its spectra at several amplitudes."""

    omega_m: float
    omega_b: float
    h: float
    n_s: float
    theory: str
    redshift: float
    sigma_8: tuple[float, ...]

    def output(self) -> CambOutput:
        key = repr((self, version("camb"), _CACHE_LAYOUT))
        path = cache_folder("camb") / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
        if not path.exists():
            with replacing(path) as draft:
                np.savez(draft, **self._compute()._asdict())
        with np.load(path) as stored:
            return CambOutput(**stored)

    def _compute(self) -> CambOutput:
        import camb

        try:
            return self._call(camb)
        except (camb.CAMBError, camb.CAMBValueError) as error:
            raise UserError(f"CAMB cannot compute {self}: {error}") from error

    def _call(self, camb: ModuleType) -> CambOutput:
        reference_a_s = 1e-10 * np.exp(REFERENCE_LN_A_S)
        parameters = camb.set_params(
            H0=100 * self.h,
            ombh2=self.omega_b * self.h**2,
            omch2=(self.omega_m - self.omega_b) * self.h**2,
            mnu=0,
            num_massive_neutrinos=0,
            ns=self.n_s,
            As=reference_a_s,
            WantCls=False,
            Want_CMB=False,
            DoLensing=False,
        )
        redshifts = sorted({self.redshift, 0.0}, reverse=True)
        parameters.set_matter_power(redshifts, kmax=_CAMB_K_MAX, nonlinear=False, silent=True)
        results = camb.get_results(parameters)
        reference_sigma_8 = results.get_sigma8_0()
        log_horizon = np.log(results.get_derived_params()["rdrag"] * self.h)

        nonlinear = self.theory != "linear"
        if nonlinear:
            results.Params.NonLinear = camb.model.NonLinear_pk
            results.Params.NonLinearModel.set_params(_CAMB_NAMES[self.theory])
        rows = []
        for sigma_8 in self.sigma_8:
            results.Params.InitPower.As = reference_a_s * (sigma_8 / reference_sigma_8) ** 2
            results.calc_power_spectra()
            k, _, power = results.get_linear_matter_power_spectrum(nonlinear=nonlinear)
            # The last row is the highest redshift.
            rows.append(_resample(np.log(k), np.log(power[-1]), LOG_K_HORIZON - log_horizon))
        return CambOutput(np.array(rows), log_horizon, np.log(reference_sigma_8))


def _resample(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> np.ndarray:
    """A cubic spline inside the range of x, and its end tangents outside."""
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(x, y)
    inside = np.clip(new_x, x[0], x[-1])
    return spline(inside) + spline(inside, 1) * (new_x - inside)
