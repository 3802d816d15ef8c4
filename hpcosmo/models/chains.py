"""Posteriors as GetDist's text files."""

import io
import re
from pathlib import Path

import numpy as np

from hpcosmo.core.files import require_own, write_text
from hpcosmo.cosmology.parameters import FACTS
from hpcosmo.inference.posterior import Posterior

_LATEX = {name: about.latex for name, about in FACTS.items()}
_LATEX["ln_1e10_a_s"] = r"\ln(10^{10} A_\mathrm{s})"


def getdist_name(name: str) -> str:
    return re.sub(r"\W", "_", name)


def latex_label(name: str) -> str:
    return _LATEX.get(name, getdist_name(name).replace("_", r"\_"))


def require_free_root(root: Path, origin: str) -> None:
    """Only samples with the same origin, a digest of the snapshot and the model, are replaced."""
    chain, *others = (Path(f"{root}.{ending}") for ending in ("txt", "paramnames", "ranges"))
    for path in [chain] if chain.exists() else others:
        require_own(path, origin)


def write_samples(root: Path, posterior: Posterior, origin: str) -> None:
    """ROOT.txt (weight, −ln posterior, parameters), ROOT.paramnames and ROOT.ranges."""
    weights = posterior.weights / posterior.weights.max()
    columns = np.c_[weights, -posterior.log_density, posterior.samples][weights > 1e-6]
    table = io.StringIO()
    np.savetxt(table, columns, "%.8g", header=f"hpcosmo samples, from {origin}")
    names, ranges = "", ""
    for name, bounds in posterior.ranges.items():
        low, high = (f"{bound:.8g}" if np.isfinite(bound) else "N" for bound in bounds)
        names += f"{getdist_name(name)}\t{latex_label(name)}\n"
        ranges += f"{getdist_name(name)}\t{low}\t{high}\n"
    write_text(Path(f"{root}.txt"), table.getvalue())
    write_text(Path(f"{root}.paramnames"), names)
    write_text(Path(f"{root}.ranges"), ranges)
