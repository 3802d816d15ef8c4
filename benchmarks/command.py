"""Whole commands, with start-up and reading: a snapshot to P(k)."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import BIN, launch, race, report, snapshot_path

from hpcosmo.compute.threads import thread_count

# The usual script: read everything, paint, transform.
PYLIANS = """
import sys, numpy as np, readgadget, MAS_library, Pk_library
path, mesh, threads, output = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
box = readgadget.header(path).boxsize
positions = readgadget.read_block(path, "POS ", [1])
delta = np.zeros((mesh,) * 3, np.float32)
MAS_library.MA(positions, delta, box, "CIC")
delta /= np.mean(delta, dtype=np.float64)
delta -= 1
spectrum = Pk_library.Pk(delta, box, 0, "CIC", threads, False)
np.savetxt(output, np.column_stack([spectrum.k3D, spectrum.Pk[:, 0]]))
"""


def compare(size: int, mesh: int, folder: Path) -> None:
    power = [BIN / "hpcosmo", "power", snapshot_path(size), "--mesh", mesh, "-o"]
    commands = {
        "hpcosmo": [*power, folder / "hpcosmo", "--scheme", "cic", "--no-interlace"],
        "default": [*power, folder / "default"],
        "Pylians": [
            sys.executable,
            "-c",
            PYLIANS,
            snapshot_path(size),
            mesh,
            thread_count(),
            folder / "Pylians",
        ],
    }
    memory = {}

    def check(peaks: dict[str, float]) -> None:
        memory.update(peaks)
        ours, default, theirs = (np.loadtxt(folder / name)[: mesh // 2 - 1, 1] for name in commands)
        np.testing.assert_allclose(ours, theirs, rtol=1e-3)
        np.testing.assert_allclose(default[: mesh // 4], theirs[: mesh // 4], rtol=0.02)

    seconds = race({name: partial(launch, command) for name, command in commands.items()}, check)
    for name, method in (("hpcosmo", "CIC"), ("default", "interlaced TSC")):
        note = f"{memory[name]:.2f} GB against {memory['Pylians']:.2f}"
        pair = {"hpcosmo": seconds[name], "Pylians": seconds["Pylians"]}
        report("File to P(k)", f"{size}³ on {mesh}³, {method}", pair, note)


def main(sizes: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for mesh in (max(sizes) // 2, max(sizes)):
            compare(max(sizes), mesh, Path(folder))
