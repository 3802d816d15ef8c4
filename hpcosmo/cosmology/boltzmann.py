"""One CAMB run, kept on disk."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import cache_folder, replacing
from hpcosmo.cosmology.parameters import Parameters

if TYPE_CHECKING:
    from camb import CAMBdata, CAMBparams

THEORIES = ("linear", "halofit", "hmcode")
_CAMB_NAMES = {"halofit": "takahashi", "hmcode": "mead2020"}

# All the matter, or only the cold dark matter and baryons. They differ by massive neutrinos.
Matter = Literal["total", "cold"]
MATTERS: tuple[Matter, ...] = get_args(Matter)

# Spectra are tabulated against k × (sound horizon), where the baryon wiggles stand still as
# the parameters change. That covers about 0.0002 < k < 2000 h/Mpc.
LOG_K_HORIZON = np.linspace(np.log(0.02), np.log(2e5), 2048)

REFERENCE_LN_A_S = 3.0
_REFERENCE_A_S = 1e-10 * np.exp(REFERENCE_LN_A_S)
FULL_K_MAX = 20.0  # 1/Mpc
_CACHE_LAYOUT = 2


class CambOutput(NamedTuple):
    log_power: np.ndarray  # (MATTERS, σ8, LOG_K_HORIZON), ln of (Mpc/h)³
    log_horizon: np.ndarray  # ln of the drag-epoch sound horizon in Mpc/h
    log_sigma_8: np.ndarray  # of all the matter, at REFERENCE_LN_A_S


@dataclass(frozen=True)
class CambRun:
    """One transfer function, and its spectra at each σ8 of `amplitudes`."""

    cosmology: Parameters  # its own σ8 plays no part
    theory: str
    redshift: float
    amplitudes: tuple[float, ...]
    k_max: float = FULL_K_MAX  # a power law continues the spectrum beyond
    rough: bool = False  # a third of the wavenumbers and of the time, for errors of about 1%

    def output(self) -> CambOutput:
        return _cached_output(self)

    def compute(self) -> CambOutput:
        import camb

        try:
            return self._spectra(camb.get_results(self._camb_parameters()))
        except (camb.CAMBError, camb.CAMBValueError) as error:
            values = vars(self.cosmology).items()
            shape = ", ".join(f"{name} = {value:g}" for name, value in values if name != "sigma_8")
            raise UserError(f"CAMB cannot compute {self.theory} for {shape}: {error}") from error

    def _camb_parameters(self) -> CAMBparams:
        import camb

        cosmology, h = self.cosmology, self.cosmology.h
        parameters = camb.set_params(
            H0=100 * h,
            ombh2=cosmology.omega_b * h**2,
            omch2=(cosmology.omega_cold - cosmology.omega_b) * h**2,
            mnu=cosmology.m_nu,
            num_massive_neutrinos=3 if cosmology.m_nu else 0,  # of equal masses
            dark_energy_model="ppf",  # in which w may cross −1
            w=cosmology.w_0,
            wa=cosmology.w_a,
            ns=cosmology.n_s,
            As=_REFERENCE_A_S,
            WantCls=False,
            Want_CMB=False,
            DoLensing=False,
        )
        redshifts = sorted({self.redshift, 0.0}, reverse=True)
        parameters.set_matter_power(redshifts, kmax=self.k_max, nonlinear=False, silent=True)
        if self.rough:
            parameters.Transfer.high_precision = False
            parameters.Accuracy.TransferkBoost = 0.5
        return parameters

    def _spectra(self, results: CAMBdata) -> CambOutput:
        import camb

        reference_sigma_8 = results.get_sigma8_0()
        log_horizon = np.log(results.get_derived_params()["rdrag"] * self.cosmology.h)
        if self.theory != "linear":
            results.Params.NonLinear = camb.model.NonLinear_pk
            results.Params.NonLinearModel.set_params(_CAMB_NAMES[self.theory])
        rows = []
        for sigma_8 in self.amplitudes:
            results.Params.InitPower.As = _REFERENCE_A_S * (sigma_8 / reference_sigma_8) ** 2
            results.calc_power_spectra()
            k, powers = self._total_and_cold(results)
            log_k = LOG_K_HORIZON - log_horizon
            rows.append([_resample(np.log(k), np.log(power), log_k) for power in powers])
        return CambOutput(np.stack(rows, axis=1), log_horizon, np.log(reference_sigma_8))

    def _total_and_cold(self, results: CAMBdata) -> tuple[np.ndarray, list[np.ndarray]]:
        """k, and both spectra. Neutrinos stay linear, so the non-linear excess is all cold:

        P_total − P_total,linear = (Ωcold/Ωm)² (P_cold − P_cold,linear)
        """

        def spectrum(field: str, nonlinear: bool = False) -> tuple[np.ndarray, np.ndarray]:
            k, _, power = results.get_linear_matter_power_spectrum(
                field, field, nonlinear=nonlinear
            )
            return k, power[-1]  # the highest redshift

        k, total = spectrum("delta_tot", self.theory != "linear")
        if not self.cosmology.m_nu:
            return k, [total, total]
        excess = total - spectrum("delta_tot")[1]
        cold_fraction = self.cosmology.omega_cold / self.cosmology.omega_m
        return k, [total, spectrum("delta_nonu")[1] + excess / cold_fraction**2]


@lru_cache(maxsize=64)
def _cached_output(run: CambRun) -> CambOutput:
    """An entry that cannot be read is made again, and one that cannot be stored is not."""
    key = repr((run, version("camb"), _CACHE_LAYOUT))
    name = f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npz"
    # A damaged archive fails in zipfile or in numpy, with errors of many kinds.
    with suppress(Exception), (cache_folder("camb") / name).open("rb") as file:
        return CambOutput(**np.load(file))
    output = run.compute()
    with suppress(UserError, OSError), replacing(cache_folder("camb") / name) as draft:
        np.savez(draft, **output._asdict())
    return output


def _resample(x: np.ndarray, y: np.ndarray, new_x: np.ndarray) -> np.ndarray:
    """A cubic spline inside the range of x, and its end tangents outside."""
    from scipy.interpolate import CubicSpline

    spline = CubicSpline(x, y)
    inside = np.clip(new_x, x[0], x[-1])
    return spline(inside) + spline(inside, 1) * (new_x - inside)
