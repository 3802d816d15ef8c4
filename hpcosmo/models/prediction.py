"""The form in which estimates reach users."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.files import write_text

# {parameter: {"value": …, "error": …, "at_bound": …, "covariance": {parameter: …}}}
Prediction = dict[str, dict[str, Any]]

_SAMPLES = 20_000
_LATEX = {
    "omega_m": r"\Omega_\mathrm{m}",
    "omega_b": r"\Omega_\mathrm{b}",
    "sigma_8": r"\sigma_8",
    "n_s": r"n_\mathrm{s}",
    "ln_1e10_a_s": r"\ln(10^{10} A_\mathrm{s})",
    "redshift": "z",
    "h": "h",
}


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


def write_samples(root: Path, prediction: Prediction) -> None:
    """Gaussian samples as GetDist's ROOT.txt (weight, −ln L, parameters) and ROOT.paramnames."""
    mean, covariance = mean_and_covariance(prediction)
    normal = np.random.default_rng(0).standard_normal((_SAMPLES, len(mean)))
    values = mean + normal @ np.linalg.cholesky(covariance).T
    table = io.StringIO()
    np.savetxt(table, np.c_[np.ones(_SAMPLES), (normal**2).sum(axis=1) / 2, values], "%.8g")
    names = [re.sub(r"\W", "_", name) for name in prediction]
    labels = [_LATEX.get(name, name.replace("_", r"\_")) for name in names]
    write_text(Path(f"{root}.txt"), table.getvalue())
    write_text(Path(f"{root}.paramnames"), "".join(map("{}\t{}\n".format, names, labels)))
