"""Creating dataset.h5.

Every array is contiguous and allocated here, so writing a cube changes no HDF5 metadata, and a
job killed at any moment leaves a sound file in which `done` tells what is there.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcosmo.core.files import replacing, stamp
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.statistics.shells import shells_of_mesh

FORMAT_VERSION = 1

# Runs at one cosmology, of which only spectra are kept, for the likelihood's covariance.
FIDUCIAL = "fiducial"
COEFFICIENTS = "sets.coefficients"
SOLVERS = "solver.family"

_TAKEN = {FIDUCIAL, "density", "k", "modes", "power", "shot_noise", "done", "simulation"}
_TAKEN |= {"particles", "source"}


def column_name(parameter: str) -> str:
    """Where a parameter is stored: under its name, unless the layout needs that."""
    return f"parameter.{parameter}" if parameter in _TAKEN else parameter


@dataclass(frozen=True)
class Blueprint:
    """Everything about a dataset that is known before its cubes are made."""

    geometry: Geometry
    parameters: dict[str, np.ndarray]  # one value per cube
    simulation: np.ndarray  # cubes with the same number are never split apart
    particles: np.ndarray  # behind each cube; 0 for a ready-made grid
    recipe: dict[str, Any]  # the settings that shape the cubes; a resumed job must match them
    settings: dict[str, Any]  # the whole configuration, which training starts from
    fiducial_runs: int = 0
    sources: Sequence[str] = ()  # the snapshot behind each cube
    solvers: Sequence[str] = ()  # each cube's family of solver settings, if those vary

    @property
    def fingerprint(self) -> str:
        """Tells this dataset from others."""
        # A suite's labels follow from its recipe, to last digits that vary between machines.
        labels = {name: row.tolist() for name, row in self.parameters.items() if self.sources}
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
        file.update({column_name(name): row for name, row in blueprint.parameters.items()})
        file.update(simulation=blueprint.simulation, particles=blueprint.particles)
        if blueprint.sources:
            file["source"] = np.array([os.fsencode(name) for name in blueprint.sources])
        if blueprint.solvers:
            file[SOLVERS] = np.array(blueprint.solvers, "S")
        file.update(k=shells.mean_k(geometry.box_size), modes=shells.modes)
        for group, rows in ((file, cubes), (file.create_group(FIDUCIAL), blueprint.fiducial_runs)):
            group["done"] = np.zeros(rows, np.uint8)
            group["shot_noise"] = np.zeros(rows)
            group["power"] = np.zeros((rows, len(shells.modes)))
        early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        large = {"density": (geometry.grid,) * 3, COEFFICIENTS: geometry.coefficients_shape}
        for name, shape in large.items():
            if all(shape):
                file.create_dataset(
                    name, (cubes, *shape), np.float32, dcpl=early, fill_time="never"
                )
