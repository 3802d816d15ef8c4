"""The form in which estimates reach users."""

import io
import re
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

import numpy as np

from hpcosmo.core.files import require_own, write_text
from hpcosmo.cosmology.parameters import FACTS


class ParameterEstimate(TypedDict):
    """One parameter of a `Prediction`, as a dict.

    - `value`, `error`: the estimate and its 1σ error
    - `at_bound`: whether it lies at the edge of the prior, and so is only a limit
    - `covariance`: its row of the covariance matrix, by parameter
    """

    value: float
    error: float
    at_bound: bool
    covariance: dict[str, float]


Prediction: TypeAlias = dict[str, ParameterEstimate]

_SAMPLES = 20_000
_LATEX = {name: about.latex for name, about in FACTS.items()}
_LATEX["ln_1e10_a_s"] = r"\ln(10^{10} A_\mathrm{s})"


def as_prediction(names: list[str], values: Any, covariance: Any, at_bound: Any) -> Prediction:
    bounds = np.broadcast_to(at_bound, len(names))
    return {
        name: {
            "value": float(values[row]),
            "error": float(np.sqrt(covariance[row, row])),
            "at_bound": bool(bounds[row]),
            "covariance": dict(zip(names, covariance[row].tolist(), strict=True)),
        }
        for row, name in enumerate(names)
    }


def mean_and_covariance(prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    entries = prediction.values()
    covariance = [list(entry["covariance"].values()) for entry in entries]
    return np.array([entry["value"] for entry in entries]), np.array(covariance)


def require_free_root(root: Path, origin: str) -> None:
    """Only samples with the same origin, a digest of the snapshot and the model, are replaced."""
    chain, names = Path(f"{root}.txt"), Path(f"{root}.paramnames")
    require_own(chain if chain.exists() else names, origin)


def write_samples(root: Path, prediction: Prediction, origin: str) -> None:
    """Gaussian samples as GetDist's ROOT.txt (weight, −ln L, parameters) and ROOT.paramnames."""
    mean, covariance = mean_and_covariance(prediction)
    normal = np.random.default_rng(0).standard_normal((_SAMPLES, len(mean)))
    values = mean + normal @ np.linalg.cholesky(covariance).T
    table = io.StringIO()
    columns = np.c_[np.ones(_SAMPLES), (normal**2).sum(axis=1) / 2, values]
    np.savetxt(table, columns, "%.8g", header=f"hpcosmo samples, from {origin}")
    names = [re.sub(r"\W", "_", name) for name in prediction]
    labels = [_LATEX.get(name, name.replace("_", r"\_")) for name in names]
    write_text(Path(f"{root}.txt"), table.getvalue())
    write_text(Path(f"{root}.paramnames"), "".join(map("{}\t{}\n".format, names, labels)))
