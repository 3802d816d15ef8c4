"""Friends-of-friends beside yt's and kdcount's, as a Markdown table.

    python benchmarks/halos.py [SIZE ...]

The particles are copies of a P³M run of 64³ at z = 0, side by side, so sizes are multiples of 64.
"""

import ctypes
import os
import sys
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import kdcount
import numpy as np
from harness import COSMOLOGY, race, simulated
from yt_astro_analysis.halo_analysis.halo_finding.fof.EnzoFOF import RunFOF

import hpcosmo
from hpcosmo.halos.linking import group_particles

TILE = 64
LARGEST_FOR_KDCOUNT = 128


def particles(size: int, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    tile = hpcosmo.open_snapshot(simulated(COSMOLOGY, TILE * spacing, TILE, solver="p3m"))
    corners = np.float32(list(np.ndindex((size // TILE,) * 3))) * np.float32(TILE * spacing)
    positions = (corners[:, None] + tile.positions).reshape(-1, 3) % np.float32(size * spacing)
    return positions, np.tile(tile.velocities, (len(corners), 1))


@contextmanager
def silenced() -> Iterator[None]:
    """yt's C code reports its progress on stdout."""
    stdout, nowhere = os.dup(1), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    try:
        yield
    finally:
        ctypes.CDLL(None).fflush(None)
        os.dup2(stdout, 1)


def first_members(groups: np.ndarray) -> np.ndarray:
    """Names each group by a member, whatever a code called it."""
    members = np.empty(groups.max() + 2, np.int64)
    members[groups[::-1]] = np.arange(len(groups))[::-1]
    return members[groups]


def same_groups(results: dict[str, np.ndarray]) -> None:
    """kdcount's are the same. yt works in single precision, which moves a few links."""
    ours = first_members(results["groups"])
    assert np.mean(first_members(results["yt"]) != ours) < 1e-3
    assert "kdcount" not in results or np.array_equal(first_members(results["kdcount"]), ours)


def row(size: int, spacing: float) -> list[str]:
    x, v = particles(size, spacing)
    box, reach = size * spacing, 0.2 * spacing
    in_unit_box = np.ascontiguousarray(x.T, float) / box
    contenders = {
        "groups": partial(group_particles, x, box, reach),
        "halos": partial(hpcosmo.find_halos, x, box, v, omega_m=COSMOLOGY.omega_m, redshift=0),
        "yt": partial(RunFOF, *in_unit_box, reach / box, (1.0, 1.0, 1.0), 1),
    }
    if size <= LARGEST_FOR_KDCOUNT:
        contenders["kdcount"] = lambda: kdcount.KDTree(x, boxsize=box).root.fof(reach)
    contenders["halos"]()  # which loads the kernels
    tracemalloc.start()
    contenders["halos"]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with silenced():
        least_rounds = 2 if size == TILE else 1
        seconds = race(contenders, same_groups, False, memory=peak, least_rounds=least_rounds)
    ratios = [
        f"{seconds[peer] / seconds['groups']:.1f}" if peer in seconds else ""
        for peer in ("yt", "kdcount")
    ]
    return [
        f"{size}³",
        f"{spacing:g}",
        f"{seconds['groups']:.2g}",
        *ratios,
        f"{seconds['halos']:.2g}",
        f"{peak / len(x):.0f}",
    ]


if __name__ == "__main__":
    print(
        "| Particles | Spacing, Mpc/h | Groups: seconds | Times faster than yt | Than kdcount "
        "| `find_halos`: seconds | Bytes a particle |\n|---|---|---|---|---|---|---|",
        flush=True,
    )
    for spacing in 1.0, 0.25:
        for size in map(int, sys.argv[1:] or [64, 128, 256]):
            print("|", " | ".join(row(size, spacing)), "|", flush=True)
