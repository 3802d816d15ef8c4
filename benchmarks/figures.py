"""The figure of docs/accuracy.md: python benchmarks/figures.py REDSHIFT_RUN"""

import sys
from pathlib import Path

from hpcosmo.parallel.world import start_mpi
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.report import error_figures
from hpcosmo.report.colours import colours_of
from hpcosmo.report.saving import lay_out, own_style

if __name__ == "__main__":
    results = evaluate(RunFolder(Path(sys.argv[1])), "cpu", start_mpi())
    epochs = {"training": results.training, "test": results.test} | results.checks
    with own_style():
        figure = error_figures.redshifts(epochs, colours_of(one.name for one in results.test))
        lay_out(figure)
        figure.savefig(Path(__file__).parents[1] / "docs/redshift.png", dpi=70)
