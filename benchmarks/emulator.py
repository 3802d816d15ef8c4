"""Paired-and-fixed runs with default settings, against EuclidEmulator2.

    python benchmarks/emulator.py FOLDER PLOT.png [SIZE]

FOLDER holds quijote_fiducial_z0.0.txt and _z1.0.txt, whose third column is the emulator's P(k).
The box is SIZE Mpc/h (512), with particles 1 Mpc/h apart.
"""

import sys
from pathlib import Path

import numpy as np
from harness import COSMOLOGY
from matplotlib.figure import Figure
from scipy.interpolate import CubicSpline

import hpcosmo
from hpcosmo.estimators.likelihood.bands import Bands

SEED = 8
K_MAX = 1.0


def paired_power(size: int, redshift: float) -> tuple[Bands, np.ndarray]:
    spectra = []
    for inverted in (False, True):
        options = {"redshift": redshift, "fixed_amplitude": True, "invert_phases": inverted}
        positions = hpcosmo.simulate(COSMOLOGY, size, size, SEED, **options).positions
        spectra.append(hpcosmo.power_spectrum(positions, size, size))
        del positions
    bands = Bands(spectra[0].k, spectra[0].modes, size, K_MAX, 40)
    return bands, bands.average((spectra[0].power + spectra[1].power) / 2)


def main(folder: str, plot: str, size: str = "512") -> None:
    figure = Figure((6.4, 3.4), layout="constrained")
    panel = figure.subplots()
    panel.fill_between([0.01, 0.5, 0.5, 1], [-3, -3, -5, -5], [3, 3, 5, 5], color="0.92")
    for redshift in (0.0, 1.0):
        table = np.log(np.loadtxt(Path(folder) / f"quijote_fiducial_z{redshift}.txt"))
        bands, power = paired_power(int(size), redshift)
        emulated = np.exp(CubicSpline(table[:, 0], table[:, 2])(np.log(bands.theory_k)))
        percent = 100 * (power / bands.average_theory(emulated) - 1)
        panel.semilogx(bands.k, percent, ".-", label=f"z = {redshift:g}")
        for limit in (0.5, K_MAX):
            inside = percent[bands.k <= limit]
            print(
                f"z = {redshift:g}, k ≤ {limit}: {inside.min():+.1f}% to {inside.max():+.1f}%",
                flush=True,
            )
    panel.set(
        xlabel="k [h/Mpc]", ylabel="P / EuclidEmulator2 − 1 [%]", xlim=(0.015, 1), ylim=(-7, 7)
    )
    panel.legend(loc="lower left")
    figure.savefig(plot, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
