"""The part of a model that is not arrays."""

from typing import Any

from hpcosmo.core.settings import Settings
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.models.calibration import Calibration


class Description(Settings):
    estimator: str
    targets: list[str]
    geometry: Geometry
    recipe: dict[str, Any]  # the dataset's fingerprint, the split and the estimator's settings
    ranges: dict[str, tuple[float, float]]  # of the training cubes' parameters
    particles: tuple[int, int]  # likewise; 0 for ready-made grids
    solvers: list[str] | None = None  # the families of solver settings among them, if known
    calibration: Calibration
    validation_error: tuple[float, ...]  # rms, in units of the training labels' spread
