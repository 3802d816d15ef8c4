"""Rows of errors and coverage, for predictions whose truths are known."""

from collections.abc import Mapping, Sequence

import numpy as np

from hpcosmo import Prediction

TARGETS = ("omega_m", "sigma_8")
HEADING = (
    "| Test | Cases | Ωm | Claimed 1σ | Coverage | σ8 | Claimed 1σ | Coverage |\n"
    + "|---" * 8
    + "|"
)


def score_row(
    label: str, truths: Sequence[Mapping[str, float]], predictions: Sequence[Prediction | None]
) -> str:
    """None stands for a refusal."""
    answered = [(truth, one) for truth, one in zip(truths, predictions, strict=True) if one]
    refused = len(truths) - len(answered)
    cells = [label, f"{len(answered)}" + f", and {refused} refused" * bool(refused)]
    for name in TARGETS if answered else ():
        truth = np.array([one[name] for one, _ in answered])
        value, error, *intervals = (
            np.array([one[name][key] for _, one in answered])
            for key in ("value", "error", "interval_68", "interval_95")
        )
        covered = [np.mean((one[:, 0] <= truth) & (truth <= one[:, 1])) for one in intervals]
        cells += [f"{np.mean(abs(value / truth - 1)):.2%}", f"{np.mean(error / truth):.2%}"]
        cells.append("{:.0%}, {:.0%}".format(*covered))
    return f"| {' | '.join(cells)} |"
