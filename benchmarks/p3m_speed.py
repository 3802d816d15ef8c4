"""The CPU time of a default P³M run, beside that of `solver_version = 1`.

python benchmarks/p3m_speed.py
"""

import time

from harness import COSMOLOGY

import hpcosmo

# Particles per side, the box in Mpc/h, and whether version 1 runs too.
CASES = [(128, 128, True), (256, 256, False), (64, 16, True), (128, 32, False)]


def cpu_seconds(particles: int, box_size: float, **options: int) -> float:
    started = time.process_time()
    hpcosmo.simulate(COSMOLOGY, box_size, particles, 1, solver="p3m", **options)
    return time.process_time() - started


if __name__ == "__main__":
    for version in (1, 2):  # compiles the kernels
        cpu_seconds(16, 16, solver_version=version)
    print("| Particles | Spacing, Mpc/h | CPU-seconds | µs a particle | Version 1 | Ratio |")
    print("|---" * 6 + "|")
    for particles, box_size, with_first in CASES:
        own = cpu_seconds(particles, box_size)
        cells = [f"{particles}³", f"{box_size / particles:g}", f"{own:.3g}"]
        cells += [f"{1e6 * own / particles**3:.1f}", "", ""]
        if with_first:
            first = cpu_seconds(particles, box_size, solver_version=1)
            cells[-2:] = f"{first:.3g}", f"{first / own:.1f}"
        print("|", " | ".join(cells), "|", flush=True)
