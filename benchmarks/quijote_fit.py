"""Accuracy of `hpcosmo fit`, with its defaults, on the spectra of Quijote's Latin hypercubes.

    mpiexec -n 2 python benchmarks/quijote_fit.py quijote_latin_hypercube.npz [SAMPLE [READING]]

SAMPLE is `test` or `development`. Nothing was chosen on the 200 spectra of `test`. The READING
`spacing` also states the shot noise, and so the particles' spacing.

    python benchmarks/quijote_fit.py quijote_neutrino_hypercube.npz random:COUNT [READING]

takes the first COUNT of a seeded shuffle, and holds each run's w and neutrino mass fixed too.
READING is total or cold, for the matter that the spectra are taken to hold, or ignored, which
leaves out those two parameters.
"""

import sys

import numpy as np
from scores import HEADING, TARGETS, score_row

from hpcosmo.api.spectra import fit
from hpcosmo.models.prediction import Prediction
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import start_mpi
from hpcosmo.statistics.shells import Shells

BOX_SIZE, PARTICLES = 1000.0, 512
COLUMNS = ("omega_m", "omega_b", "h", "n_s", "sigma_8", "m_nu", "w_0")


def sample_rows(parameters: np.ndarray, sample: str) -> np.ndarray:
    if sample.startswith("random:"):
        shuffled = np.random.default_rng(0).permutation(len(parameters))
        return shuffled[: int(sample.removeprefix("random:"))]
    omega_m, sigma_8 = parameters[:, 0], parameters[:, 4]
    window = (abs(omega_m - 0.3) <= 0.05) & (abs(sigma_8 - 0.82) <= 0.1)
    near = ~window & (abs(omega_m - 0.3) <= 0.1) & (abs(sigma_8 - 0.82) <= 0.15)
    # These 80 chose the error of HMcode, which a fit may fall back on.
    tuning = np.flatnonzero(near)[-40:]
    tuning = np.append(tuning, np.setdiff1d(np.flatnonzero(~window[900:]) + 900, tuning)[:40])
    unused = np.setdiff1d(np.arange(len(parameters)), tuning)
    return {"test": unused[-200:], "development": np.arange(600)}[sample]


def main(path: str, sample: str = "test", reading: str = "total") -> None:
    comm = start_mpi()
    data = dict(np.load(path))
    rows = sample_rows(data["params"], sample)
    k = data.get("k", Shells(data["power"].shape[1]).mean_k(BOX_SIZE))
    left_out = {*TARGETS, *(("m_nu", "w_0") if reading == "ignored" else ())}
    matter = "cold" if reading == "cold" else "total"

    def fit_row(row: int) -> Prediction:
        known = zip(COLUMNS, data["params"][row].tolist(), strict=False)
        held = {name: value for name, value in known if name not in left_out}
        held |= {"shot_noise": (BOX_SIZE / PARTICLES) ** 3} if reading == "spacing" else {}
        return fit(k, data["power"][row], BOX_SIZE, redshift=0, matter=matter, **held)

    fits = map_over_ranks(comm, rows, fit_row, "fit")
    if comm.rank == 0:
        truths = [dict(zip(COLUMNS, row, strict=False)) for row in data["params"][rows]]
        print(HEADING, score_row(sample, truths, fits), sep="\n")
        print(f"{sum('summaries' not in one['omega_m'] for one in fits)} were fitted with HMcode")


if __name__ == "__main__":
    main(*sys.argv[1:])
