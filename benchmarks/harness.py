"""Interleaved timing, table rows, and the particles that the benchmarks share."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import hpcosmo
from hpcosmo.core.digests import digest
from hpcosmo.core.files import cache_folder
from hpcosmo.snapshots import gadget_hdf5

BIN = Path(sys.executable).parent
_ENVIRONMENT = dict(os.environ)  # before MPI adds to it
# Processes that this one starts find the same inputs, even if they are given another cache.
_INPUTS = Path(os.environ.setdefault("BENCHMARK_INPUTS", str(cache_folder("benchmarks"))))

# Quijote's fiducial cosmology.
COSMOLOGY = hpcosmo.Cosmology(omega_m=0.3175, omega_b=0.049, h=0.6711, n_s=0.9624, sigma_8=0.834)


def race(
    contenders: dict[str, Callable[[], object]],
    check: Callable,
    warm_up: bool = True,
    memory: int = 0,
    least_rounds: int = 2,
) -> dict[str, float]:
    """Each contender's best time in seconds. `check` gets their first results, by name.

    They run in turn, up to 9 times as time allows. The first round counts only without `warm_up`.
    `memory` bytes are written and freed before each: a virtual machine may hand idle memory back to
    its host, and whichever contender came next would then pay a second a gigabyte to regain it.
    """
    best = dict.fromkeys(contenders, math.inf)
    started, rounds = time.perf_counter(), 0
    while rounds < least_rounds or (rounds < 9 and time.perf_counter() - started < 3):
        results = {}
        for name, run in contenders.items():
            np.ones(memory, np.uint8)
            time.sleep(0.03)  # lets the last one's OpenMP threads stop spinning
            before = time.perf_counter()
            results[name] = run()
            if rounds or not warm_up:
                best[name] = min(best[name], time.perf_counter() - before)
        if not rounds:
            check(results)
        rounds += 1
    return best


def report(work: str, case: str, seconds: dict[str, float], note: str = "") -> None:
    """One row, against the fastest of the others."""
    ours = seconds["hpcosmo"]
    peer = min((name for name in seconds if name != "hpcosmo"), key=seconds.get)
    cells = work, case, f"{ours:.3g}", f"{peer} {seconds[peer]:.3g}", f"{seconds[peer] / ours:.1f}x"
    print("|", " | ".join([*cells, note]), "|", flush=True)


def launch(command: list, **variables: str) -> float:
    """Run a command, and give its peak memory in GB."""
    # Through a small process: a child's peak would otherwise start at that of this one.
    measure = (
        "import resource as r, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-S", "-c", measure, *map(str, command)]
    result = subprocess.run(arguments, capture_output=True, text=True, env=_ENVIRONMENT | variables)
    assert result.returncode == 0, result.stderr
    return int(result.stdout.split()[-1]) * 1024 / 1e9


def training_set() -> Path:
    """64 cubes of 64³ voxels, made once."""
    path = _INPUTS / "dataset.h5"
    changes = ["--set=suite.simulations=64", "--set=suite.covariance_runs=0"]
    changes += ["--set=suite.vary_solver=false", "--set=binning.grid=64"]
    if not path.exists():
        launch([BIN / "hpcosmo", "simulate", "demo", "-o", path, *changes])
    return path


def simulated(
    cosmology: hpcosmo.Cosmology, box_size: float, particles: int, **options: object
) -> Path:
    """The snapshot of a simulation, made once."""
    path = _INPUTS / f"snapshot_{digest(vars(cosmology), box_size, particles, options)[:12]}.hdf5"
    if not path.exists():
        universe = hpcosmo.simulate(cosmology, box_size, particles, seed=1, **options)
        gadget_hdf5.write(path, universe, {})
    return path


def snapshot_path(size: int) -> Path:
    """A z = 0 snapshot of size³ particles, 1 Mpc/h apart."""
    return simulated(COSMOLOGY, size, size, steps=8, mesh=size)


def particle_orders(size: int) -> dict[str, np.ndarray]:
    positions = hpcosmo.open_snapshot(snapshot_path(size)).positions
    shuffled = positions.take(np.random.default_rng(0).permutation(len(positions)), axis=0)
    return {"in order": positions, "shuffled": shuffled}


def painted(size: int, painter) -> np.ndarray:
    grid = np.zeros((size,) * 3, np.float32)
    painter(grid)
    return grid


def same_grids(results: dict[str, np.ndarray]) -> None:
    for grid in results.values():
        np.testing.assert_allclose(grid[::7], results["hpcosmo"][::7], rtol=5e-3, atol=5e-3)
