"""Creating dataset.h5.

Every array is contiguous and allocated here, so writing a cube changes no HDF5 metadata, and a
job killed at any moment leaves a sound file in which `done` tells what is there.
"""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcosmo.core.files import replacing, stamp
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.mesh.shells import shells_of_mesh

FORMAT_VERSION = 1

# Runs at one cosmology, of which only spectra are kept, for the likelihood's covariance.
FIDUCIAL = "fiducial"


@dataclass(frozen=True)
class Blueprint:
    """Everything about a dataset that is known before its cubes are made."""

    geometry: Geometry
    parameters: dict[str, np.ndarray]  # one value per cube
    simulation: np.ndarray  # cubes with the same number are never split apart
    recipe: dict[str, Any]  # the settings that shape the cubes; a resumed job must match them
    settings: dict[str, Any]  # the whole configuration, which training starts from
    fiducial_runs: int = 0

    @property
    def fingerprint(self) -> str:
        """Tells this dataset from others."""
        labels = {name: values.round(6).tolist() for name, values in self.parameters.items()}
        text = json.dumps([self.recipe, labels], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def create_dataset(path: Path, blueprint: Blueprint) -> None:
    geometry, cubes = blueprint.geometry, len(blueprint.simulation)
    shells = shells_of_mesh(geometry.spectrum_mesh)
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(
            stamp(FORMAT_VERSION),
            **geometry.as_dict(),
            parameters=json.dumps(list(blueprint.parameters)),
            settings=json.dumps(blueprint.settings),
            recipe=json.dumps(blueprint.recipe),
            fingerprint=blueprint.fingerprint,
        )
        file.update(blueprint.parameters, simulation=blueprint.simulation)
        file.update(k=shells.mean_k(geometry.box_size), modes=shells.modes)
        for group, rows in ((file, cubes), (file.create_group(FIDUCIAL), blueprint.fiducial_runs)):
            group["done"] = np.zeros(rows, np.uint8)
            group["shot_noise"] = np.zeros(rows)
            group["power"] = np.zeros((rows, len(shells.modes)))
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        shape = (cubes, *(geometry.grid,) * 3)
        file.create_dataset("density", shape, np.float32, dcpl=early, fill_time="never")
