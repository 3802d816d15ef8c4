"""P³M with its defaults, from Gadget-4's initial conditions, against Gadget-4's outputs.

    python benchmarks/gadget.py FOLDER

FOLDER holds NAME_start.hdf5 and, for each output, NAME_z*.hdf5.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import hpcosmo

EDGES = (0, 0.25, 0.5, 1, 1.4, 2)  # h/Mpc
LEAST_MEMBERS = 50


def measured(snapshot: hpcosmo.Snapshot) -> tuple[hpcosmo.Spectrum, int]:
    spectrum = hpcosmo.power_spectrum(snapshot.positions, snapshot.box_size, 256)
    return spectrum, len(hpcosmo.find_halos(snapshot, least_members=LEAST_MEMBERS))


def main(folder: str, **options: float) -> None:
    bands = [f"k = {low:g}–{high:g}" for low, high in pairwise(EDGES)]
    print("| Spacing, Mpc/h | z |", " | ".join(bands), "| Halos, ours / Gadget-4's |")
    print("|---" * (len(bands) + 3) + "|")
    for start in sorted(Path(folder).glob("*_start.hdf5")):
        paths = start.parent.glob(start.name.replace("start", "z*"))
        outputs = sorted(map(hpcosmo.open_snapshot, paths), key=lambda one: -one.redshift)
        evolved = hpcosmo.evolve(start, redshift=[one.redshift for one in outputs], **options)
        for ours, theirs in zip(evolved, outputs, strict=True):
            (own, own_halos), (reference, halos) = measured(ours), measured(theirs)
            ratios = [
                np.average((own.power / reference.power)[inside], weights=own.modes[inside])
                for inside in ((own.k > low) & (own.k <= high) for low, high in pairwise(EDGES))
            ]
            spacing = ours.box_size / ours.particles ** (1 / 3)
            cells = " | ".join(f"{ratio - 1:+.1%}" for ratio in ratios)
            print(
                f"| {spacing:.3g} | {ours.redshift:.2g} | {cells} | {own_halos} / {halos} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1])
