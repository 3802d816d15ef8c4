"""P³M with its defaults, from Gadget-4's initial conditions, against Gadget-4's outputs.

    python benchmarks/gadget.py FOLDER

FOLDER holds NAME_start.hdf5 and, for each output, NAME_z*.hdf5. The last two columns compare the
shipped model's estimates.
"""

import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import hpcosmo

EDGES = (0, 0.25, 0.5, 1, 1.4, 2)  # h/Mpc
LEAST_MEMBERS = 50
TILTS = {"fine": 0.96, "quijote_like": 0.9624}  # n_s, which the headers lack


def measured(snapshot: hpcosmo.Snapshot) -> tuple[hpcosmo.Spectrum, int]:
    spectrum = hpcosmo.power_spectrum(snapshot.positions, snapshot.box_size, 256)
    return spectrum, len(hpcosmo.find_halos(snapshot, least_members=LEAST_MEMBERS))


def estimate_changes(ours: hpcosmo.Snapshot, theirs: hpcosmo.Snapshot, n_s: float) -> str:
    stated, model = theirs.contents.parameters | {"n_s": n_s}, hpcosmo.load_model()
    own, reference = (
        model.predict(one.positions, one.box_size, **stated) for one in (ours, theirs)
    )
    return " | ".join(f"{own[name]['value'] / reference[name]['value'] - 1:+.2%}" for name in own)


def main(folder: str, **options: float) -> None:
    bands = [f"k = {low:g}–{high:g}" for low, high in pairwise(EDGES)]
    print("| Spacing, Mpc/h | z |", " | ".join(bands), "| Halos, ours / Gadget-4's | Ωm | σ8 |")
    print("|---" * (len(bands) + 5) + "|")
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
            changes = estimate_changes(ours, theirs, TILTS[start.stem.removesuffix("_start")])
            cells += f" | {own_halos} / {halos} | {changes}"
            print(f"| {spacing:.3g} | {ours.redshift:.2g} | {cells} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
