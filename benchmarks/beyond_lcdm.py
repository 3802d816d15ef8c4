"""Dark energy and neutrinos in simulations, against EuclidEmulator2 (`euclidemu2`).

    python benchmarks/beyond_lcdm.py [BOX_SIZE] [PARTICLES] [SOLVER] [STEPS]

Each model's P(k) is divided by ΛCDM's, at the same A_s and on the same fixed-amplitude phases.
The emulator gives a boost over the total matter's linear spectrum, which comes from CAMB here,
without hpcosmo. The particles are the cold matter, so the linear neutrinos are added to them.
"""

import sys

import camb
import euclidemu2
import numpy as np

import hpcosmo
from hpcosmo.estimators.likelihood.bands import Bands

A_S, SEED, K_MAX, BANDS = 2.1e-9, 8, 1.0, 12
REDSHIFTS = [1.0, 0.0]
LCDM = {"omega_m": 0.319, "omega_b": 0.049, "h": 0.67, "n_s": 0.96}
MODELS = {"w0 = −0.8, wa = −0.6": {"w_0": -0.8, "w_a": -0.6}}
MODELS |= {"w0 = −1.2, wa = 0.2": {"w_0": -1.2, "w_a": 0.2}, "0.15 eV": {"m_nu": 0.15}}


def camb_results(cosmology: hpcosmo.Cosmology) -> camb.CAMBdata:
    h = cosmology.h
    parameters = camb.set_params(
        H0=100 * h,
        ombh2=cosmology.omega_b * h**2,
        omch2=(cosmology.omega_m - cosmology.omega_b) * h**2,
        mnu=cosmology.m_nu,
        num_massive_neutrinos=3 if cosmology.m_nu else 0,
        dark_energy_model="ppf",
        w=cosmology.w_0,
        wa=cosmology.w_a,
        ns=cosmology.n_s,
        As=A_S,
        redshifts=REDSHIFTS,
        kmax=3,
        WantCls=False,
    )
    parameters.omch2 -= parameters.omnuh2
    return camb.get_results(parameters)


def spectra_of(changes: dict[str, float], box_size: float, particles: int, **options) -> dict:
    """By redshift: the bands' k, and the simulated and emulated total spectra in them."""
    cosmology = hpcosmo.Cosmology.from_a_s(np.log(1e10 * A_S), **LCDM, **changes)
    names = {"Omm": "omega_m", "Omb": "omega_b", "h": "h", "ns": "n_s"}
    names |= {"w": "w_0", "wa": "w_a", "mnu": "m_nu"}
    emulated = {theirs: getattr(cosmology, ours) for theirs, ours in names.items()} | {"As": A_S}
    results, spectra = camb_results(cosmology), {}
    total, cold = (
        results.get_matter_power_interpolator(False, field, field)
        for field in ("delta_tot", "delta_nonu")
    )
    cold_fraction = cosmology.omega_cold / cosmology.omega_m
    options |= {"redshifts": REDSHIFTS, "fixed_amplitude": True}
    for universe in hpcosmo.simulate_epochs(cosmology, box_size, particles, SEED, **options):
        spectrum = hpcosmo.power_spectrum(universe.positions, box_size, particles)
        bands = Bands(spectrum.k, spectrum.modes, box_size, K_MAX, BANDS)
        z, k = universe.redshift, bands.theory_k
        neutrinos = bands.average_theory(total.P(z, k) - cold_fraction**2 * cold.P(z, k))
        boost = euclidemu2.PyEuclidEmulator().get_boost(emulated, [z], k)[1][0]
        simulated = cold_fraction**2 * bands.average(spectrum.power) + neutrinos
        spectra[z] = bands.k, simulated, bands.average_theory(boost * total.P(z, k))
    return spectra


def main(box_size: str = "200", particles: str = "128", solver: str = "cola", steps: str = "20"):
    size = float(box_size), int(particles)
    reference = spectra_of({}, *size, solver=solver, steps=int(steps))
    lines = ["| Model | z | The emulator's ratio − 1 | Ours over it − 1 |", "|---|---|---|---|"]
    for name, changes in MODELS.items():
        spectra = spectra_of(changes, *size, solver=solver, steps=int(steps))
        for z, (_, simulated, emulated) in spectra.items():
            ours, theirs = simulated / reference[z][1], emulated / reference[z][2]
            effect, miss = theirs - 1, ours / theirs - 1
            lines.append(
                f"| {name} | {z:g} | {effect.min():+.1%} to {effect.max():+.1%} "
                f"| {miss.min():+.2%} to {miss.max():+.2%} |"
            )
    print("\n".join(lines))


if __name__ == "__main__":
    main(*sys.argv[1:])
