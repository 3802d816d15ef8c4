"""Checks and times the GPU path, and writes a Markdown table. See docs/gpu.md.

    python benchmarks/gpu.py [TABLE.md]

With NUMBA_ENABLE_CUDASIM=1 it runs at toy sizes in the simulator, which tests only the script.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from training import TARGETS, Augmented, job_on, train_stock

import hpcosmo
from hpcosmo.core.files import write_text
from hpcosmo.estimators.convnet.settings import PaperSettings
from hpcosmo.estimators.convnet.training import Trainer
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.green import whole_force
from hpcosmo.nbody.particles import Step, take_step
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.config import load_config
from hpcosmo.pipeline.device import choose_device
from hpcosmo.pipeline.gpu_check import TOLERANCE, differences
from hpcosmo.pipeline.simulate import Suite
from hpcosmo.sets.streaming import StreamedRidge

TOY = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
CUBES = 2 if TOY else 6
BATCH, STEPS = (2, 2) if TOY else (32, 400)
SETS, FUNCTIONS, FEATURES, SNAPSHOTS = (8, 9, 20, 9) if TOY else (512, 3443, 20_000, 1170)
CHANGES = [f"suite.simulations={CUBES}", "suite.covariance_runs=0", "runtime.device=cuda"]
if TOY:
    CHANGES += ["suite.particles=4", "suite.steps=1", "binning.grid=64", "binning.spectrum_mesh=4"]

Row = tuple[str, str, str]  # work, result, target


def timed(work: Callable[[], object], rounds: int = 1) -> float:
    """The best of some rounds, in seconds."""
    seconds = []
    for _ in range(rounds):
        gpu.wait()
        started = time.perf_counter()
        work()
        gpu.wait()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def agreement() -> Iterator[Row]:
    for name, difference in differences(gpu, particles=4 if TOY else 64).items():
        assert difference < TOLERANCE, name
        yield f"Difference from the CPU: {name}", f"{difference:.1e}", f"{TOLERANCE:g}"


def one_step(suite: Suite) -> Iterator[Row]:
    settings, (draw, power) = suite.settings, suite.cosmologies.solve(suite.cosmologies.draws[0])
    (universe,) = run_simulation(settings, draw.cosmology, power, [0], gpu)
    potential = MeshPotential(settings.box_size, whole_force(settings.force_mesh, 1.0), gpu)
    psi = gpu.zeros((2, *universe.positions.shape))

    def step() -> None:
        potential.solve(universe.positions)
        take_step(Step(1.0, 0.0), universe.positions, universe.velocities, potential, psi)

    sizes = f"{settings.particles}³ particles, {settings.force_mesh}³ mesh"
    yield f"One step at z = 0, {sizes}", f"{timed(step, 1 if TOY else 5):.3g} s", "0.07 s"


def cubes_and_training(suite: Suite, folder: Path) -> Iterator[Row]:
    seconds = timed(partial(suite.simulate, folder / "dataset.h5")) / CUBES
    yield "One `paper` cube, from seed to disk", f"{seconds:.3g} s", "2 s"
    dataset = hpcosmo.open_dataset(folder / "dataset.h5")
    labels = dataset.labels(TARGETS)
    labels = (labels - labels.mean(axis=0)) / labels.std(axis=0)
    tiles = CUBES * (dataset.geometry.grid // 64) ** 3
    settings = PaperSettings(batch_size=BATCH, epochs=BATCH * STEPS / tiles)

    def ours() -> None:
        job = job_on(dataset, comm, folder / "saved.pt", gpu.torch_device)
        Trainer(job, settings, 64, labels, "resident").run()
        job.checkpoint.unlink()

    subcubes = Augmented(dataset.density[:, :64, :64, :64], labels, BATCH * STEPS)
    options = {} if TOY else {"num_workers": 8, "pin_memory": True, "persistent_workers": True}
    loader = torch.utils.data.DataLoader(subcubes, BATCH, shuffle=True, **options)
    own = timed(ours, 2)
    torch.backends.cudnn.allow_tf32 = True  # torch's default
    ratio = timed(partial(train_stock, loader, gpu.torch_device), 2) / own
    yield "Training `paper`, over stock torch", f"{ratio:.1f}x, {BATCH * STEPS / own:.0f}/s", "3x"


def double_basis() -> Iterator[Row]:
    """On random coefficients from memory, so without the reading of a dataset."""
    rng = np.random.default_rng(0)
    pool = [scale * rng.standard_normal((SETS, FUNCTIONS), np.float32) for scale in range(1, 14)]
    blocks = [lambda n=n: (pool[n % 13], np.full((SETS, 1), n % 13.0)) for n in range(SNAPSHOTS)]
    device, split = str(gpu.torch_device), SNAPSHOTS * 8 // 9
    ridge = StreamedRidge(FEATURES, None, None, 0, lambda a, b: np.std(a - b), device=device)
    seconds = timed(lambda: ridge.fit(blocks[:split], blocks[split:]))
    yield f"Double-basis fit, {SNAPSHOTS * SETS:,} pairs", f"{seconds:.3g} s", "30 s"


if __name__ == "__main__":
    comm = start_mpi()
    gpu, paper = choose_device("cuda", comm), Suite(load_config("paper", CHANGES), comm)
    name = "simulator" if TOY else torch.cuda.get_device_name(gpu.torch_device)
    lines = [f"| Work | {name} | Target on an H100 |", "|---|---|---|"]
    print(*lines, sep="\n")
    with tempfile.TemporaryDirectory() as scratch:
        for part in (
            agreement(),
            one_step(paper),
            cubes_and_training(paper, Path(scratch)),
            double_basis(),
        ):
            for row in part:
                lines.append(f"| {' | '.join(row)} |")
                print(lines[-1], flush=True)
    for path in sys.argv[1:]:
        write_text(Path(path), "\n".join(lines) + "\n")
