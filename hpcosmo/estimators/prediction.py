"""The form in which estimates reach users."""

from typing import Any

import numpy as np

# {parameter: {"value": …, "error": …, "at_bound": …}}
Prediction = dict[str, dict[str, Any]]


def as_prediction(names: list[str], values: Any, errors: Any, at_bound: Any) -> Prediction:
    return {
        name: {"value": float(value), "error": float(error), "at_bound": bool(bound)}
        for name, value, error, bound in zip(
            names, *np.broadcast_arrays(values, errors, at_bound), strict=True
        )
    }
