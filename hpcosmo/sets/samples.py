"""The form that sample sets take: one array of (point, dimension) for each set."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError

Sets = Iterable[Any]


def as_points(given: Any, name: str) -> np.ndarray:
    """A one-dimensional array is taken as points on a line."""
    points = np.asarray(given)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or points.dtype.kind not in "fiu" or not points.shape[1]:
        raise UserError(f"{name} must be real numbers of shape (points,) or (points, dimensions)")
    if not np.isfinite(points).all():
        raise UserError(f"{name} has NaN or infinite values")
    return points


def as_sets(given: Sets, dimensions: int | None = None) -> list[np.ndarray]:
    """Check the sets, without copying them. All must have the same dimensions."""
    rows = given.to_numpy() if hasattr(given, "to_numpy") else given
    sets = [as_points(points, f"set {number}") for number, points in enumerate(rows)]
    if not sets:
        raise UserError("there are no sets")
    dimensions = dimensions or next((one.shape[1] for one in sets if len(one)), 1)
    for number, points in enumerate(sets):
        if len(points) and points.shape[1] != dimensions:
            raise UserError(f"set {number} has {points.shape[1]} dimensions, not {dimensions}")
    return [points.reshape(-1, dimensions) for points in sets]


def as_targets(given: Any, count: int) -> np.ndarray:
    """Real targets by (set, target)."""
    targets = as_points(given, "y").astype(float)
    if len(targets) != count:
        raise UserError(f"there are {count} sets, but y has {len(targets)} rows")
    return targets
