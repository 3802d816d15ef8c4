"""Two ranks of one thread, beside two independent one-rank runs of half the work each."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BIN, launch, race, training_set

# Each gives a command's arguments for a number of ranks, with the same work for each rank.
JOBS = {
    "`workstation` suite, one solver": lambda ranks: [
        *("simulate", "workstation", f"--set=suite.simulations={4 * ranks}"),
        *("--set=suite.covariance_runs=0", "--set=suite.vary_solver=false"),
    ],
    **{
        f"Training `{name}`": lambda ranks, name=name, epochs=epochs: [
            *("train", training_set(), "--no-score", f"--estimator={name}"),
            *(f"--set={name}.batch_size={16 * ranks}", f"--set={name}.epochs={epochs * ranks}"),
        ]
        for name, epochs in (("convnet", 30), ("paper", 40))
    },
}


def run(job: str, ranks: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [BIN / "hpcosmo", *JOBS[job](ranks), "-o", Path(folder) / "output"]
        launch([BIN / "mpiexec", "-n", ranks, *command], OMP_NUM_THREADS="1")


def main(sizes: list[int]) -> None:
    with ThreadPoolExecutor(2) as pool:
        for job in JOBS:
            contenders = {
                "together": lambda job=job: run(job, 2),
                "apart": lambda job=job: list(pool.map(run, [job] * 2, [1, 1])),
            }
            together, apart = race(contenders, lambda _: None, warm_up=False).values()
            times = f"{together:.3g} | apart {apart:.3g} | {apart / together:.0%}"
            print(f"| Two ranks | {job} | {times} | |", flush=True)
