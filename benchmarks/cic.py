"""Cloud-in-cell beside Pylians, on a mesh equal to the particles, as a Markdown table.

python benchmarks/cic.py [SIZE ...]
"""

import sys
from functools import partial

import MAS_library
import numpy as np
from harness import painted, particle_orders, race, same_grids

import hpcosmo


def cells(x: np.ndarray, size: int) -> list[str]:
    contenders = {
        "hpcosmo": partial(hpcosmo.paint, x, size, size, "cic"),
        "Pylians": partial(painted, size, lambda grid: MAS_library.MA(x, grid, size, "CIC")),
    }
    seconds = race(contenders, same_grids, warm_up=size < 300, memory=8 * size**3)
    return [f"{seconds['hpcosmo']:.2g}", f"{seconds['Pylians'] / seconds['hpcosmo']:.1f}"]


if __name__ == "__main__":
    print("| Particles | In order: seconds | Times faster | Shuffled: seconds | Times faster |")
    print("|---|---|---|---|---|")
    for size in map(int, sys.argv[1:] or [64, 100, 256, 512]):
        row = [cell for x in particle_orders(size).values() for cell in cells(x, size)]
        print(f"| {size}³ |", " | ".join(row), "|", flush=True)
