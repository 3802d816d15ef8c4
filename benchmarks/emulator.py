"""Paired-and-fixed COLA runs with default settings, against EuclidEmulator2 (`euclidemu2`).

    python benchmarks/emulator.py PLOT.png [SPACING ...]

The emulator's boost multiplies the linear spectrum, and is averaged over each band's own modes.
"""

import sys

import euclidemu2
import numpy as np
from harness import COSMOLOGY
from matplotlib.figure import Figure

import hpcosmo
from hpcosmo.statistics.shells import shells_of_mesh

SEED = 8
REDSHIFTS = [3.0, 1.0, 0.0]
PARTICLES = {1: 512, 2: 384, 4: 256, 8: 256}  # per side, by their spacing in Mpc/h
# Band edges, over the lesser of 1 h/Mpc and half the particles' Nyquist frequency.
EDGES = np.array([0, 0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1])


def emulated(k: np.ndarray, redshift: float) -> np.ndarray:
    c = COSMOLOGY
    parameters = {"As": 1e-10 * np.exp(c.ln_1e10_a_s), "ns": c.n_s, "Omb": c.omega_b}
    parameters |= {"Omm": c.omega_m, "h": c.h, "mnu": c.m_nu, "w": c.w_0, "wa": c.w_a}
    own_k, boost = euclidemu2.PyEuclidEmulator().get_boost(parameters, [redshift])
    return c.linear_power(k, redshift) * np.interp(k, own_k, boost[0])


def excess_by_band(spacing: int) -> tuple[np.ndarray, np.ndarray]:
    """The bands' upper edges in h/Mpc, and P / emulator − 1 by (redshift, band)."""
    size = PARTICLES[spacing]
    box_size, shells, power = spacing * size, shells_of_mesh(size), 0
    for inverted in (False, True):
        options = {"redshifts": REDSHIFTS, "fixed_amplitude": True, "invert_phases": inverted}
        outputs = hpcosmo.simulate_epochs(COSMOLOGY, box_size, size, SEED, **options)
        spectra = map(lambda one: hpcosmo.power_spectrum(one.positions, box_size, size), outputs)  # noqa: C417
        power = power + np.array([one.power for one in spectra]) / 2
    k = shells.lengths * 2 * np.pi / box_size
    ratios = power / [shells.average(emulated(k, redshift)) for redshift in REDSHIFTS]
    edges = EDGES * min(1, np.pi / spacing / 2)
    bands = np.digitize(shells.mean_k(box_size), edges)
    weights = np.array([shells.modes * (bands == band) for band in range(1, len(edges))])
    return edges[1:], ratios @ weights.T / weights.sum(axis=1) - 1


def main(plot: str, *spacings: str) -> None:
    chosen = list(map(int, spacings)) or list(PARTICLES)
    figure = Figure((2.6 * len(chosen), 2.8), layout="constrained")
    panels = figure.subplots(1, len(chosen), sharey=True, squeeze=False)[0]
    print("| Spacing, Mpc/h | Particles | To k, h/Mpc |", *(f"z = {z:g} |" for z in REDSHIFTS))
    print("|---" * (3 + len(REDSHIFTS)) + "|")
    for spacing, panel in zip(chosen, panels, strict=True):
        edges, excess = excess_by_band(spacing)
        for bands in (len(edges) // 2, len(edges)):
            ranges = (f"{row.min():+.1%} to {row.max():+.1%} |" for row in excess[:, :bands])
            print(
                f"| {spacing} | {PARTICLES[spacing]}³ | {edges[bands - 1]:.2g} |",
                *ranges,
                flush=True,
            )
        for redshift, row in zip(REDSHIFTS, excess, strict=True):
            panel.plot(edges - edges[0] / 2, 100 * row, ".-", label=f"z = {redshift:g}")
        panel.axhline(0, color="0.5", linewidth=0.8)
        panel.set(title=f"{spacing} Mpc/h apart", xlabel="k [h/Mpc]", ylim=(-6, 6))
    panels[0].set_ylabel("P / EuclidEmulator2 − 1 [%]")
    panels[0].legend(loc="lower left")
    figure.savefig(plot, dpi=100)


if __name__ == "__main__":
    main(*sys.argv[1:])
