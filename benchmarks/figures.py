"""The figures of docs/accuracy.md: python benchmarks/figures.py WORKSTATION_RUN REDSHIFT_RUN"""

import sys
from dataclasses import replace
from pathlib import Path

from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.report import coverage_figures, error_figures
from hpcosmo.report.colours import colours_of
from hpcosmo.report.saving import lay_out, own_style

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
    colours = colours_of(one.name for one in cosmic.test + cosmic.beside + redshift.test)
    as_hybrid = {one.name: colours["hybrid"] for one in hybrids}
    with own_style():
        figures = {
            "hybrid": error_figures.predicted_against_true(hybrids, as_hybrid),
            "coverage": coverage_figures.coverage(parts, colours),
            "redshift": error_figures.redshifts(epochs, colours),
        }
        for name, figure in figures.items():
            lay_out(figure)
            figure.savefig(Path(__file__).parents[1] / f"docs/{name}.png", dpi=70)
