"""The shipped model's errors and coverage on the cubes that dark_matter_cubes.py has stored.

mpiexec -n 2 python benchmarks/dark_matter_scores.py FOLDER [SET ...]
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from dark_matter_cubes import SETS, stored
from scores import HEADING, score_row

import hpcosmo
from hpcosmo.models.dark_matter.observation import Sampling
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import start_mpi

MODEL = hpcosmo.load_model()


def predict(name: str, shape_known: bool, cube: dict[str, Any]) -> hpcosmo.Prediction | None:
    sampling = Sampling.of(SETS[name].box_size, SETS[name].particles ** 3)
    stated = cube["truth"] if shape_known else {"redshift": cube["truth"]["redshift"]}
    try:
        return MODEL.fit_summaries(name, cube["summaries"], sampling, stated)
    except hpcosmo.UserError:
        return None


def main(folder: str, *names: str) -> None:
    comm, rows = start_mpi(), [HEADING]
    for name in names or SETS:
        outputs = stored(Path(folder), name)
        cases = {"z = 0": (0, True)}
        if name in ("128", "256"):
            cases |= {"z = 1": (1, True), "z = 2": (2, True), "Ωb, h, n_s unknown": (0, False)}
        for label, (redshift, known) in cases.items() if outputs else ():
            cubes = [one for one in outputs if one["truth"]["redshift"] == redshift]
            found = map_over_ranks(comm, cubes, partial(predict, name, known), name)
            rows.append(score_row(f"{name}, {label}", [one["truth"] for one in cubes], found))
    if comm.rank == 0:
        print("\n".join(rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
