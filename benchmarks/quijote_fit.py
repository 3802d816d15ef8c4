"""Accuracy of `hpcosmo fit`, with its defaults, on Quijote's Latin-hypercube spectra.

    mpiexec -n 2 python benchmarks/quijote_fit.py quijote_latin_hypercube.npz [SAMPLE]

SAMPLE is window, whole-range or tuning. The fit's error model was chosen on `tuning`, which
shares no spectrum with the others.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.fit import fit_spectrum_file
from hpcosmo.report.metrics import score_parameter

BOX_SIZE = 1000.0
COLUMNS = {"omega_m": 0, "sigma_8": 4}


def samples(parameters: np.ndarray) -> dict[str, np.ndarray]:
    omega_m, sigma_8 = parameters[:, 0], parameters[:, 4]
    window = (abs(omega_m - 0.3) <= 0.05) & (abs(sigma_8 - 0.82) <= 0.1)
    near = ~window & (abs(omega_m - 0.3) <= 0.1) & (abs(sigma_8 - 0.82) <= 0.15)
    tuning = np.flatnonzero(near)[-40:]
    tuning = np.append(tuning, np.setdiff1d(np.flatnonzero(~window[900:]) + 900, tuning)[:40])
    whole_range = np.setdiff1d(np.arange(len(parameters)), tuning)[:60]
    return {"window": np.flatnonzero(window), "whole-range": whole_range, "tuning": tuning}


def main(path: str, sample: str = "window") -> None:
    comm = start_mpi()
    data = dict(np.load(path))
    rows = samples(data["params"])[sample]

    def fit(row: int) -> dict:
        _, omega_b, h, n_s, _ = data["params"][row].tolist()
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "spectrum.txt"
            np.savetxt(file, np.column_stack([data["k"], data["power"][row], data["modes"]]))
            return fit_spectrum_file(file, FixedParameters(h=h, n_s=n_s, omega_b=omega_b), BOX_SIZE)

    fits = map_over_ranks(comm, rows, fit, "fit")
    if comm.rank == 0:
        print(f"{len(rows)} spectra")
        for name, column in COLUMNS.items():
            values, errors, at_bound = np.array([list(one[name].values()) for one in fits]).T
            scores = score_parameter(name, data["params"][rows, column], values, errors)
            figures = ", ".join(f"{key} {value:.2%}" for key, value in scores.items())
            print(f"{name}: {figures}, at a bound {at_bound.sum():.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
