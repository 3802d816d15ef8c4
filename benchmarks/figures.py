"""The figures of docs/accuracy.md: python benchmarks/figures.py WORKSTATION_RUN REDSHIFT_RUN"""

import sys
from dataclasses import replace
from pathlib import Path

from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.report import error_figures

if __name__ == "__main__":
    comm = start_mpi()
    cosmic, redshift = (evaluate(RunFolder(Path(name)), "cpu", comm) for name in sys.argv[1:])
    parts = {
        part: [one for one in outcomes if one.name in ("hybrid", "convnet")]
        for part, outcomes in ({"test": cosmic.test} | cosmic.checks).items()
        if len(outcomes[0].cubes) >= 30
    }
    hybrids = [replace(outcomes[-1], name=f"hybrid, {part}") for part, outcomes in parts.items()]
    epochs = {"training": redshift.training, "test": redshift.test} | redshift.checks
    figures = {
        "hybrid": error_figures.predicted_against_true(hybrids),
        "coverage": error_figures.coverage(parts),
        "redshift": error_figures.redshifts(epochs),
    }
    for name, figure in figures.items():
        figure.savefig(Path(__file__).parents[1] / f"docs/{name}.png", dpi=70)
