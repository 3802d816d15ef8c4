"""Seconds for every command and public function, cold and warm, as a Markdown table.

    python benchmarks/everything.py [--small-only] [--alone] [NAME ...]

The commands share one cache folder, which starts empty, so a row's cold time includes only the
kernels and CAMB runs that no row above it needed. The functions share another, and one process.
The large inputs come last, and find their kernels compiled. With --alone each command starts from
an empty folder of its own. NAMEs choose rows; one that reads an earlier row's output needs it too.
"""

import argparse
import os
import shlex
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from harness import BIN, launch, simulated

import hpcosmo

COSMOLOGY = {"omega_m": 0.3, "sigma_8": 0.85}  # and the defaults, which the shipped model takes


@dataclass(frozen=True)
class Inputs:
    side: int  # a snapshot has side³ particles, 1 Mpc/h apart
    runs: int  # of a suite
    run_side: int  # its runs, and the start of `evolve`, have run_side³ particles
    rows: int  # of a table, or sets of 200 points
    survey: dict[str, float]  # which halos count as clusters, and their galaxies

    def snapshot(self) -> Path:
        return simulated(hpcosmo.Cosmology(**COSMOLOGY), self.side, self.side)

    def start(self) -> Path:
        cosmology = hpcosmo.Cosmology(**COSMOLOGY)
        return simulated(cosmology, 4 * self.run_side, self.run_side, redshift=9, steps=2)

    @property
    def suite(self) -> dict[str, object]:
        return {
            "suite.simulations": self.runs,
            "suite.particles": self.run_side,
            "suite.covariance_runs": 0,
            "suite.vary_solver": False,
            "binning.grid": self.run_side // 2,
            "binning.spectrum_mesh": self.run_side,
            "convnet.sub_cube": self.run_side // 4,
        }

    def write_tables(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        members = np.arange(40 * self.rows) % self.rows, rng.normal(0, 500, 40 * self.rows)
        masses = 10 ** rng.uniform(12, 14.5, 10 * self.rows)
        tables = {
            "members.txt": ("cluster velocity", members),
            "counts.txt": ("mass n_gal", (masses, rng.poisson(masses / 1e13))),
        }
        for name, (heading, columns) in tables.items():
            np.savetxt(folder / name, np.column_stack(columns), "%.8g", header=heading)
        (folder / "suite.toml").write_text("[suite]\nbox_size = 256.0\nsteps = 8\n")


# The small box has few real clusters, so groups stand in for them.
SMALL = Inputs(64, 24, 32, 50, survey={"least_mass": 2e13, "mass_per_galaxy": 1e12})
LARGE = Inputs(256, 24, 64, 400, survey={"least_mass": 2e14})


def commands(inputs: Inputs) -> dict[str, str]:
    """Each row's arguments. They run in a folder that holds `write_tables`' files."""
    snapshot, start = (shlex.quote(str(path)) for path in (inputs.snapshot(), inputs.start()))
    changes = (f"--set {key}={str(value).lower()}" for key, value in inputs.suite.items())
    suite = " ".join(["suite.toml", *changes])
    survey = " ".join(f"--{key.replace('_', '-')} {value}" for key, value in inputs.survey.items())
    return {
        "--help": "",
        "doctor": "",
        "plan": suite,
        "info": snapshot,
        "power": f"{snapshot} --mesh {inputs.side} -o power.txt",
        "bispectrum": f"{snapshot} --mesh {inputs.side} -o bispectrum.txt",
        "fit": "power.txt",
        "preprocess": f"{snapshot} --grid {inputs.side // 2} -o binned.h5",
        "predict": snapshot,
        "halos": f"{snapshot} -o halos.h5",
        "clusters train": f"halos.h5 {survey} -o clusters.npz",
        "clusters predict": "clusters.npz members.txt",
        "clusters galaxies": "counts.txt",
        "simulate": f"{suite} -o suite.h5",
        "train": "suite.h5 -o trained --no-score",
        "report": "trained",
        "run": f"{suite} -o whole",
        "search": f"{snapshot} --particles {inputs.run_side} --solver cola -o search.json",
        "evolve": f"{start} --steps 10 -o evolved.hdf5",
    }


def functions(inputs: Inputs) -> dict[str, Callable[[], object]]:
    """Each row's call, on arrays where it takes them. `made` keeps results for later rows."""
    snapshot, start, side = inputs.snapshot(), inputs.start(), inputs.side
    x, velocities = np.load("particles.npy")
    rng, suite, sets = np.random.default_rng(0), inputs.suite, hpcosmo.sets
    widths = rng.uniform(1, 2, inputs.rows)
    samples = [rng.normal(0, width, (200, 2)) for width in widths]
    pair = rng.normal(size=(2, 200 * inputs.rows, 2))
    curves = rng.normal(size=(inputs.rows, 30, 64)).cumsum(axis=2)
    small_run = {"box_size": 2 * side, "particles": side // 2}
    return {
        "doctor": lambda: hpcosmo.doctor(),
        "plan": lambda: hpcosmo.plan("suite.toml", overrides=suite),
        "info": lambda: hpcosmo.info(snapshot),
        "open_snapshot": lambda: hpcosmo.open_snapshot(snapshot).positions,
        "paint": lambda: hpcosmo.paint(x, side, side),
        "power_spectrum": lambda: hpcosmo.power_spectrum(x, side, side),
        "measure_power": lambda: hpcosmo.measure_power(snapshot, mesh=side, output="power.txt"),
        "redshift_space": lambda: hpcosmo.redshift_space(
            x, velocities, side, hpcosmo.Cosmology(**COSMOLOGY), 0
        ),
        "bispectrum": lambda: hpcosmo.bispectrum(x, side, side, np.linspace(0.1, 1, 10)),
        "measure_bispectrum": lambda: hpcosmo.measure_bispectrum(snapshot, mesh=side),
        "fit": lambda: hpcosmo.fit("power.txt"),
        "summaries": lambda: hpcosmo.summaries(x, side),
        "preprocess": lambda: hpcosmo.preprocess(snapshot, "binned.h5", grid=side // 2),
        "load_model": lambda: hpcosmo.load_model(),
        "predict": lambda: hpcosmo.predict(snapshot),
        "find_halos": lambda: hpcosmo.find_halos(snapshot, output="halos.h5"),
        "halo_members": lambda: hpcosmo.halo_members(made["find_halos"], x, side, velocities),
        "train_cluster_masses": lambda: hpcosmo.train_cluster_masses(["halos.h5"], **inputs.survey),
        "weigh_clusters": lambda: hpcosmo.weigh_clusters(
            made["train_cluster_masses"], "members.txt"
        ),
        "fit_galaxy_counts": lambda: hpcosmo.fit_galaxy_counts("counts.txt"),
        "simulate": lambda: hpcosmo.simulate(hpcosmo.Cosmology(**COSMOLOGY), **small_run),
        "simulate_epochs": lambda: list(
            hpcosmo.simulate_epochs(hpcosmo.Cosmology(**COSMOLOGY), **small_run, redshifts=[1, 0])
        ),
        "simulate_suite": lambda: hpcosmo.simulate_suite("suite.toml", "suite.h5", overrides=suite),
        "open_dataset": lambda: hpcosmo.open_dataset("suite.h5"),
        "train": lambda: hpcosmo.train("suite.h5", "trained", score=False),
        "write_report": lambda: hpcosmo.write_report("trained"),
        "run": lambda: hpcosmo.run("suite.toml", "whole", overrides=suite),
        "search": lambda: hpcosmo.search(snapshot, particles=inputs.run_side, solver="cola"),
        "evolve": lambda: hpcosmo.evolve(start, steps=10),
        "sets.renyi_divergence": lambda: sets.renyi_divergence(*pair),
        "sets.kl_divergence": lambda: sets.kl_divergence(*pair),
        "sets.l2_divergence": lambda: sets.l2_divergence(*pair),
        "sets.divergence_matrix": lambda: sets.divergence_matrix(samples),
        "sets.SupportDistributionRegressor": lambda: sets.SupportDistributionRegressor().fit(
            samples, widths
        ),
        "sets.SupportDistributionClassifier": lambda: sets.SupportDistributionClassifier().fit(
            samples, widths > 1.5
        ),
        "sets.GroupAnomalyDetector": lambda: sets.GroupAnomalyDetector().fit(samples),
        "sets.CosineProjection": lambda: sets.CosineProjection(radius=6).fit_transform(samples),
        "sets.DoubleBasisRegressor": lambda: sets.DoubleBasisRegressor(radius=6).fit(
            samples, widths
        ),
        "sets.FuSSO": lambda: sets.FuSSO().fit(curves, curves[:, 4].mean(axis=1) + widths),
    }


made: dict[str, object] = {}


def timed(work: Callable[[], object], *arguments: object, **variables: str) -> tuple[float, object]:
    before = time.perf_counter()
    result = work(*arguments, **variables)
    return time.perf_counter() - before, result


def time_commands(inputs: Inputs, cache: Path, alone: bool, names: list[str]) -> dict[str, float]:
    seconds = {}
    for name, arguments in commands(inputs).items():
        if name in (names or [name]):
            command = [BIN / "hpcosmo", *shlex.split(f"{name} {arguments}")]
            folder = str(cache / name if alone else cache)
            seconds[f"`hpcosmo {name}`"], _ = timed(launch, command, HPCOSMO_CACHE=folder)
    return seconds


def time_functions(inputs: Inputs, folder: Path, names: list[str]) -> dict[str, float]:
    os.chdir(folder)
    seconds = {}
    for name, call in functions(inputs).items():
        if name in (names or [name]):
            seconds[f"`{name}()`"], made[name] = timed(call)
    made.clear()
    return seconds


def prepared(folder: Path, inputs: Inputs) -> Path:
    """A new working folder, so that nothing resumes."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    inputs.write_tables(folder)
    snapshot = hpcosmo.open_snapshot(inputs.snapshot())
    np.save(folder / "particles.npy", [snapshot.positions, snapshot.velocities])
    return folder


def main(root: Path, passes: dict[str, Inputs], alone: bool, names: list[str]) -> None:
    columns = {}
    for heading, inputs in passes.items():
        os.chdir(prepared(root, inputs))
        columns[heading] = time_commands(inputs, root / "commands", alone, names)
    folders = {heading: prepared(root, inputs) for heading, inputs in passes.items()}
    public = {name for name in hpcosmo.__all__ if name.islower() and name[0] != "_"} - {"sets"}
    public |= {f"sets.{name}" for name in hpcosmo.sets.__all__}
    assert not (missing := public - functions(inputs).keys()), f"no row for {missing}"
    os.environ["HPCOSMO_CACHE"] = str(root / "functions")
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        for heading, inputs in passes.items():
            columns[heading] |= process.submit(
                time_functions, inputs, folders[heading], names
            ).result()
    print("| Seconds |", " | ".join(columns), "|\n|---" + "|---" * len(columns) + "|")
    for row in columns["Small, cold"]:
        cells = (f"{float(f'{column[row]:.2g}'):g}" for column in columns.values())
        print(f"| {row} |", " | ".join(cells), "|")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--small-only", action="store_true")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    passes = {"Small, cold": SMALL, "Small, warm": SMALL}
    passes |= {} if options.small_only else {"Large, warm": LARGE}
    with tempfile.TemporaryDirectory() as root:
        main(Path(root), passes, options.alone, options.names)
