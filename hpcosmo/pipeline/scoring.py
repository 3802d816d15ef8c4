"""A model's predictions for cubes of a dataset, kept in the run folder for later reports."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcosmo.core.digests import digest
from hpcosmo.core.files import stamp, write_json
from hpcosmo.dataset.reader import Dataset
from hpcosmo.estimators.job import moved
from hpcosmo.estimators.scales import from_learnt
from hpcosmo.models.applicability import Terms
from hpcosmo.models.model import Model
from hpcosmo.models.prediction import mean_and_covariance
from hpcosmo.parallel.resources import keep_freed_memory
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.report.metrics import Outcome

if TYPE_CHECKING:
    import torch
    from mpi4py.MPI import Intracomm

FORMAT_VERSION = 1
_SPREAD_CUBES = 4  # cubes that are run through all 48 symmetries
_ARRAYS = ("cubes", "truth", "values", "covariances", "uncalibrated")


@dataclass(frozen=True)
class Scorer:
    folder: RunFolder
    comm: Intracomm
    device: torch.device

    def outcome(
        self,
        name: str,
        model: Model,
        dataset: Dataset,
        cubes: np.ndarray,
        part: str = "",
        terms: Terms | None = None,
        with_spread: bool = False,
    ) -> Outcome:
        """Collective. Stored predictions are reused if they are this model's, for this dataset."""
        path = self.folder.predictions(
            f"{name} {part}".strip().replace(": ", ".").replace(" ", ".")
        )
        key = digest(model.digest, dataset.contents, cubes)
        stored = on_root(self.comm, partial(_stored, path, key))
        if not stored:
            keep_freed_memory()
            spread_cubes = cubes[: _SPREAD_CUBES * with_spread]
            work = partial(_predict, model, dataset, self.device, terms, spread_cubes)
            rows = map_over_ranks(self.comm, cubes.tolist(), work, f"{part or 'test'}, {name}")
            stored = stamp(FORMAT_VERSION) | {"key": key} | _table(model, dataset, cubes, rows)
            on_root(self.comm, partial(write_json, path, stored))
        arrays = {column: np.array(stored[column]) for column in _ARRAYS}
        return Outcome(name, model, **arrays, spread=stored["spread"])


def _stored(path: Path, key: str) -> dict[str, Any]:
    """Nothing if the file is missing, damaged or out of date."""
    try:
        stored = json.loads(path.read_text())
        whole = all(len(stored[column]) == len(stored["cubes"]) for column in _ARRAYS)
        return stored if whole and stored["key"] == key and "spread" in stored else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _predict(
    model: Model,
    dataset: Dataset,
    device: torch.device,
    terms: Terms | None,
    spread_cubes: np.ndarray,
    index: int,
) -> dict[str, Any]:
    cube = moved(dataset.cube(index, with_sets="sets" in model.kind.reads), device)
    offsets = model.description.calibration.offsets
    estimate = model.estimator.predict(cube)
    values, covariance = mean_and_covariance(model.calibrated(estimate, terms))
    spread = model.estimator.spread(cube) if index in spread_cubes else None
    return {
        "values": values,
        "errors": np.sqrt(covariance.diagonal()),
        "covariances": covariance,
        "uncalibrated": from_learnt(
            offsets, estimate.values if estimate.plain is None else estimate.plain
        ),
        "spread": None if spread is None else from_learnt(offsets, spread),
    }


def _table(
    model: Model, dataset: Dataset, cubes: np.ndarray, rows: list[dict[str, Any]]
) -> dict[str, Any]:
    targets = model.description.targets
    columns = {name: [row[name] for row in rows] for name in rows[0]}
    spreads = np.array([spread for spread in columns.pop("spread") if spread is not None])
    known = {"targets": targets, "cubes": cubes, "truth": dataset.labels(targets)[cubes]}
    return known | columns | {"spread": _spread(spreads) if len(spreads) else {}}


def _spread(estimates: np.ndarray) -> dict[str, list[float]]:
    """Standard deviations per target, of estimates by (cube, sub-cube, symmetry, target)."""
    axes = {"sub-cubes": 1, "symmetries": 2}
    return {
        name: estimates.std(axis=axis, ddof=1).mean(axis=(0, 1)).tolist()
        for name, axis in axes.items()
        if estimates.shape[axis] > 1
    }
