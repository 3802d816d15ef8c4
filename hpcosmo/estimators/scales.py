"""The scales on which estimators learn: ln(1 + z), the ln of positive parameters, or none."""

from collections.abc import Sequence

import numpy as np

Offsets = Sequence[float | None]  # a target x is learnt as ln(x + offset), or as x for None

_WIDEST_RATIO = 1e3  # a parameter that nearly reaches 0 is left as it is


def choose_offsets(names: list[str], labels: np.ndarray) -> list[float | None]:
    return [
        1.0 if name == "redshift" else 0.0 if row.min() * _WIDEST_RATIO > abs(row.max()) else None
        for name, row in zip(names, labels.T, strict=True)
    ]


def to_learnt(offsets: Offsets, values: np.ndarray) -> np.ndarray:
    """Targets run along the last axis."""
    learnt = np.array(values, float)
    for target, offset in enumerate(offsets):
        if offset is not None:
            learnt[..., target] = np.log(learnt[..., target] + offset)
    return learnt


def from_learnt(offsets: Offsets, learnt: np.ndarray) -> np.ndarray:
    values = np.array(learnt, float)
    for target, offset in enumerate(offsets):
        if offset is not None:
            values[..., target] = np.exp(values[..., target]) - offset
    return values


def slopes(offsets: Offsets, values: np.ndarray) -> np.ndarray:
    """d(value) / d(learnt) at one row of values."""
    pairs = zip(values, offsets, strict=True)
    return np.array([1.0 if offset is None else value + offset for value, offset in pairs])


def error_scale(name: str, values: np.ndarray) -> np.ndarray:
    """What errors are relative to: the value, but 1 + z for a redshift, and 1 where it is 0."""
    return 1 + values if name == "redshift" else np.where(values == 0, 1, np.abs(values))
