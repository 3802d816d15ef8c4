"""Growth factors and a wide suite's quick spectra, against direct CAMB runs.

    python benchmarks/linear_theory.py [TABLE]

TABLE is a table of cosmologies, such as Quijote's Latin hypercube, for the quick spectra.
"""

import sys

import camb
import numpy as np

from hpcosmo import Cosmology
from hpcosmo.pipeline.config import load_config
from hpcosmo.pipeline.suite_cosmologies import SuiteCosmologies

REDSHIFTS = np.array([9, 5, 3, 2, 1, 0.5, 0])
DARK_ENERGY = [(-1, 0), (-0.7, 0), (-1.3, 0), (-0.8, -0.7), (-1.2, 0.5), (-0.9, 0.3)]
ROWS_COMPARED = 40


def growth_errors(omega_m: float, w_0: float, w_a: float) -> np.ndarray:
    """At each redshift, against CAMB's σ8(z)/σ8(0)."""
    cosmology = Cosmology(omega_m=omega_m, sigma_8=0.8, w_0=w_0, w_a=w_a)
    parameters = camb.set_params(
        H0=100 * cosmology.h,
        ombh2=cosmology.omega_b * cosmology.h**2,
        omch2=(omega_m - cosmology.omega_b) * cosmology.h**2,
        mnu=0,
        dark_energy_model="ppf",
        w=w_0,
        wa=w_a,
        redshifts=REDSHIFTS,
        kmax=2,
        WantCls=False,
    )
    sigma_8 = camb.get_results(parameters).get_sigma8()
    return np.array([cosmology.growth_factor(z) for z in REDSHIFTS]) * sigma_8[-1] / sigma_8 - 1


def quick_spectra(table: str) -> None:
    config = load_config({"preset": "demo", "suite": {"params": table}})
    quick = SuiteCosmologies(config.suite, config.prior)
    exact = SuiteCosmologies(config.suite.model_copy(update={"quick_spectra": False}), config.prior)
    print(f"CAMB's planned cost, quick over exact: {quick.camb_seconds / exact.camb_seconds:.2f}")
    k, errors = np.geomspace(0.006, 2, 300), []
    for draw in quick.draws[:ROWS_COMPARED]:
        solved, power = quick.solve(draw)
        in_power = np.abs(power(k) / draw.cosmology.linear_power(k, matter="cold") - 1).max()
        errors.append([in_power, abs(solved.ln_1e10_a_s - draw.cosmology.ln_1e10_a_s)])
    for name, column in zip(("P(k)", "A_s"), np.transpose(errors), strict=True):
        print(f"{name}: largest error {column.max():.2%}, median {np.median(column):.2%}")


if __name__ == "__main__":
    print("| Ωm |", " | ".join(f"z = {z:g}" for z in REDSHIFTS[:-1]), "|")
    for omega_m in (0.1, 0.2, 0.3, 0.5):
        errors = np.abs([growth_errors(omega_m, *model) for model in DARK_ENERGY]).max(axis=0)
        print(f"| {omega_m} |", " | ".join(f"{error:.2%}" for error in errors[:-1]), "|")
    for table in sys.argv[1:]:
        quick_spectra(table)
