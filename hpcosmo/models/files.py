"""Saving, finding and loading models."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.archives import Archive
from hpcosmo.core.errors import UserError, suggest
from hpcosmo.estimators.settings import ESTIMATORS
from hpcosmo.models.description import Description
from hpcosmo.models.model import Model

MODELS_FOLDER = "models"
SHIPPED = "workstation"

_ARCHIVE = Archive(
    "header", 2, "is not an hpcosmo model; give a run folder, or a file from its models folder"
)
_SHIPPED_PATH = Path(__file__).with_name("shipped") / f"{SHIPPED}.npz"


def save_model(model: Model, path: Path) -> None:
    _ARCHIVE.save(path, {"model": model.description.as_dict()}, model.state)


def load_model(path: str | os.PathLike[str] | None = None, estimator: str | None = None) -> Model:
    """Load a model file, a run folder's model, or by default the one that comes with hpcosmo.

    Of a folder's models it takes `estimator`, or else the hybrid, or else the best on validation.
    """
    path = _SHIPPED_PATH if path is None else resolve_model(path)
    models = load_models(path) if path.is_dir() else [_load_file(path)]
    if not models:
        raise UserError(f"{path}: holds no models; make some with 'hpcosmo train'")
    by_name = {model.description.estimator: model for model in models}
    if estimator is None:
        return min(models, key=lambda model: model.preference)
    if estimator not in by_name:
        raise UserError(f"{path}: has no '{estimator}' model; {suggest(estimator, by_name)}")
    return by_name[estimator]


def resolve_model(path: str | os.PathLike[str]) -> Path:
    """The shipped model's name stands for its file, unless the user has a path of that name."""
    return _SHIPPED_PATH if str(path) == SHIPPED and not Path(path).exists() else Path(path)


def is_model(path: Path) -> bool:
    """Whether this is a model file, a run folder or a models folder."""
    if path.is_dir():
        return bool(_model_paths(path))
    return _ARCHIVE.holds(path)


def load_models(folder: Path) -> list[Model]:
    """The models in a run folder, or in its models folder."""
    return list(map(_load_file, _model_paths(folder)))


def _model_paths(folder: Path) -> list[Path]:
    folder = folder / MODELS_FOLDER if (folder / MODELS_FOLDER).is_dir() else folder
    return [path for name in ESTIMATORS if (path := folder / f"{name}.npz").exists()]


def _load_file(path: Path) -> Model:
    header, state = _ARCHIVE.load(path)
    if header["format_version"] == 1:
        _upgrade_format_1(header["model"])
    return Model(Description.checked(header["model"], path), state)


def _upgrade_format_1(description: dict[str, Any]) -> None:
    """Format 1 learnt the parameters as they are, and had a scale for each one's error."""
    scales = np.array(description.pop("error_scale"))
    description["calibration"] = {
        "offsets": [None] * len(scales),
        "curves": [[]] * len(scales),
        "covariance": np.diag(scales**2).tolist(),
    }
