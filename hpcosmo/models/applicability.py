"""Which snapshots a model can take, judged by their headers, and on what terms."""

import math
from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.settings import ESTIMATORS
from hpcosmo.models.description import Description
from hpcosmo.snapshots.headers import Header
from hpcosmo.statistics.spectrum import MIN_MESH

_SAME_LENGTH = 1e-3
_SMALLEST_BOX = 0.5  # of the training box; smaller ones lack too many long modes
_DENSITIES_FOR_ANY = 3.0  # a model that saw this range of particle densities takes denser ones
_ROUNDING = 0.002  # of the values in headers
_RETRAIN = "train a model on cubes like it"

# Relative shifts of the estimates, for a unit change in what training held fixed: the largest
# measured on the shipped model with paired simulations, rounded up, and a cautious guess elsewhere.
_OTHER_RESPONSE = 2.0
_RESPONSES: dict[str, dict[str, float]] = {
    "omega_m": {},
    "sigma_8": {},
    "redshift": {"omega_m": 1.0, "sigma_8": 0.4},
    "h": {"omega_m": 0.9, "sigma_8": 0.25},
    "n_s": {"omega_m": 1.5, "sigma_8": 0.4},
    "baryon_fraction": {"omega_m": 1.1, "sigma_8": 0.3},
}


class Terms(NamedTuple):
    geometry: Geometry  # to bin the snapshot with
    volume: float = 1.0  # in training cubes
    relative_errors: np.ndarray | float = 0.0  # further ones, from what differs from training


def with_baryon_fraction(parameters: dict) -> dict:
    if not {"omega_b", "omega_m"} <= parameters.keys() or not np.all(parameters["omega_m"]):
        return parameters
    return {"baryon_fraction": parameters["omega_b"] / parameters["omega_m"]} | parameters


def terms_for(model: Description, snapshot: Header) -> Terms:
    """Refuses, naming the cause, a snapshot that the model would get wrong."""
    trained = model.geometry
    trained_grid = None if model.particles[1] else (trained.spectrum_mesh, trained.scheme)
    if snapshot.ready_grid != trained_grid:
        kind = "{}³ {} grids".format(*trained_grid) if trained_grid else "particles"
        raise UserError(f"{snapshot.name}: the model was trained on {kind}, and takes only those")
    geometry = _geometry_in(model, snapshot.name, snapshot.box_size)
    if not trained_grid:
        _check_sampling(model, snapshot)
    volume, stretch = _volume_and_stretch(trained, geometry)
    return Terms(geometry, volume, np.hypot(stretch, _shifts(model, snapshot)))


def terms_for_cubes(model: Description, name: str, geometry: Geometry) -> Terms:
    """For cubes that are binned already."""
    wanted = _geometry_in(model, name, geometry.box_size)
    for key in ("grid", "scheme", *ESTIMATORS[model.estimator].binning):
        if getattr(geometry, key) != getattr(wanted, key):
            raise UserError(
                f"{name}: its {key} is {getattr(geometry, key)}, but the {model.estimator} model "
                f"needs {getattr(wanted, key)}"
            )
    return Terms(geometry, *_volume_and_stretch(model.geometry, geometry))


def _geometry_in(model: Description, name: str, box_size: float) -> Geometry:
    """Another box gets the voxels nearest in size to those of training."""
    trained, kind = model.geometry, ESTIMATORS[model.estimator]
    if not kind.binning:  # it reads only the density
        trained = trained.model_copy(update={"sets": None, "basis_radius": None})
    if math.isclose(box_size, trained.box_size, rel_tol=_SAME_LENGTH):
        return trained
    if kind.binning or not model.particles[1]:
        takes = f"the {model.estimator} model takes only {trained.box_size:g}"
    elif box_size < _SMALLEST_BOX * trained.box_size:
        takes = f"the model takes {_SMALLEST_BOX * trained.box_size:g} or more"
    else:
        grid = max(MIN_MESH, round(box_size / trained.voxel_size))
        changes = {"box_size": box_size, "grid": grid, "spectrum_mesh": MIN_MESH}
        return Geometry.checked(trained.as_dict() | changes, name)
    raise UserError(f"{name}: its box size in Mpc/h is {box_size:.6g}, but {takes}; {_RETRAIN}")


def _volume_and_stretch(trained: Geometry, found: Geometry) -> tuple[float, float]:
    """Stretching all lengths shifts the estimates by about the same fraction."""
    stretch = abs(found.voxel_size / trained.voxel_size - 1)
    return (found.grid / trained.grid) ** 3, stretch


def _check_sampling(model: Description, snapshot: Header) -> None:
    low, high = np.array(model.particles) / model.geometry.box_size**3
    found = snapshot.particles / snapshot.box_size**3
    if found < 0.98 * low:
        fault, bound = "too few particles", f"at least {low:.3g}"
    elif found > 1.02 * high and high < _DENSITIES_FOR_ANY * low:
        fault, bound = "denser particles than the model knows", f"at most {high:.3g}"
    else:
        return
    raise UserError(
        f"{snapshot.name}: has {fault}: its particle count of {snapshot.particles} is {found:.3g} "
        f"per (Mpc/h)³, and the model takes {bound}; {_RETRAIN}"
    )


def _shifts(model: Description, snapshot: Header) -> np.ndarray:
    """Relative errors from parameters outside their training ranges. None may exceed the usual."""
    allowed = np.array(model.calibration.relative_errors or 0.0)
    stated, squares = with_baryon_fraction(snapshot.parameters), np.zeros(len(model.targets))
    fitted = [name.replace("omega_b", "baryon_fraction") for name in model.targets]
    for name, responses in _RESPONSES.items():
        if name in stated and name in model.ranges and name not in fitted:
            (low, high), found = model.ranges[name], stated[name]
            excess = max(low - found, found - high, 0)
            shifts = excess * np.array([responses.get(t, _OTHER_RESPONSE) for t in model.targets])
            if excess > _ROUNDING + 0.1 * (high - low) and np.any(shifts > allowed):
                span = f"{low:.6g}" if math.isclose(low, high) else f"{low:.6g} to {high:.6g}"
                raise UserError(
                    f"{snapshot.name}: its {name} is {found:.6g}, but the model was trained at "
                    f"{span}, which would shift the estimates by more than their errors; {_RETRAIN}"
                )
            squares += shifts**2
    return np.sqrt(squares)
