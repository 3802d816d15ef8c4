"""The part of a model that is not arrays."""

from typing import Any

from hpcosmo.core.settings import Settings
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.models.calibration import Calibration


class Description(Settings):
    estimator: str
    targets: list[str]
    geometry: Geometry | None = None  # none for a table of summaries
    summaries: list[str] | None = None  # that table's
    # All that decided the model: the dataset's fingerprint and contents, the split, the
    # estimator's settings under its name, and the digests of any code of the user's.
    recipe: dict[str, Any]
    ranges: dict[str, tuple[float, float]]  # of the training cubes' parameters
    particles: tuple[int, int]  # likewise; 0 for ready-made grids
    solvers: list[str] | None = None  # the families of solver settings among them, if known
    calibration: Calibration | None = None  # none if the estimator gives a posterior
    relative_errors: list[float] | None = None  # the usual ones; a redshift's are over 1 + z
    retired: bool | None = None  # the estimator has since changed, and this is the earlier one
    validation_error: tuple[float, ...]  # rms, in units of the training labels' spread
