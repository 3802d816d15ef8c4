"""Simulations that `hpcosmo search` needs to come near the truth, beside a Sobol design.

Each side's answer is its best-matching simulation so far. The observed cube has the search's own
phases, so that the truth is the best match, and cosmic variance hides nothing.
"""

import tempfile
from pathlib import Path

import numpy as np

import hpcosmo
from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.search import Search, SearchSettings
from hpcosmo.pipeline.surrogate import Surrogate, sobol_points
from hpcosmo.snapshots import gadget_hdf5

TOLERANCE, MOST_SOBOL = 0.05, 400  # the first is relative, for both parameters
SIMULATION = {"box_size": 200, "particles": 24, "steps": 3, "fixed_amplitude": True}


def needed(seed: int, folder: Path) -> list[float]:
    """By the search, by the Sobol design, and by the search's surrogate on that design."""
    truth = np.random.default_rng(seed).uniform([0.2, 0.65], [0.4, 1.0])
    cosmology = hpcosmo.Cosmology(omega_m=truth[0], sigma_8=truth[1])
    gadget_hdf5.write(
        folder / "seen.hdf5", hpcosmo.simulate(cosmology, seed=seed, **SIMULATION), {}
    )
    settings = SearchSettings(steps=SIMULATION["steps"], seed=seed)
    search = Search(hpcosmo.open_snapshot(folder / "seen.hdf5"), settings, start_mpi())

    def near(parameters: dict[str, float]) -> bool:
        return np.abs([parameters["omega_m"], parameters["sigma_8"]] / truth - 1).max() < TOLERANCE

    records = (search.run(folder / f"{seed}.json", count) for count in range(1, 41))
    searched = next((n for n, one in enumerate(records, 1) if near(one["best_simulation"])), np.inf)
    points, residuals, smoothed = sobol_points(MOST_SOBOL, 2, seed), [], np.inf
    for count, point in enumerate(points, 1):
        residuals.append(search.residuals(point))
        if 5 <= count < min(smoothed, 40):
            best = Surrogate(points[:count], np.array(residuals), seed).best()
            smoothed = count if near(search.parameters(best)) else smoothed
        if near(search.parameters(points[np.square(residuals).sum(axis=1).argmin()])):
            break
    return [searched, count, min(smoothed, count)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        counts = np.array([needed(seed, Path(scratch)) for seed in range(10)])
    for name, row in zip(("search", "Sobol", "surrogate on Sobol"), counts.T, strict=True):
        print(f"{name}: mean {row.mean():.1f}, median {np.median(row):g}, of {row.tolist()}")
