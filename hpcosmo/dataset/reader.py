"""Reading dataset.h5."""

import json
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import check_stamp
from hpcosmo.dataset.cubes import Cube
from hpcosmo.dataset.geometry import Geometry
from hpcosmo.dataset.layout import COEFFICIENTS, FIDUCIAL, FORMAT_VERSION, SOLVERS, column_name
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.snapshot import reading
from hpcosmo.statistics.shells import Spectrum


class Dataset:
    """The small arrays are in memory; `density` is mapped from disk, and may exceed memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path), open_hdf5(path) as file:
            header = attributes(file, "/")
            if "format_version" not in header:
                raise UserError(f"{path}: is not an hpcosmo dataset, as 'preprocess' would make")
            check_stamp(path, header, FORMAT_VERSION)
            self.geometry = Geometry.checked(
                {key: header.get(key) for key in Geometry.model_fields}, path
            )
            self.recipe, self.settings = (
                json.loads(header["recipe"]),
                json.loads(header["settings"]),
            )
            self.fingerprint = str(header["fingerprint"])
            names = json.loads(header["parameters"])
            self.parameters = {name: file[column_name(name)][:] for name in names}
            self.simulation, self.particles = file["simulation"][:], file["particles"][:]
            self.k, self.modes = file["k"][:], file["modes"][:]
            self.power, self.shot_noise = file["power"][:], file["shot_noise"][:]
            self.fiducial_power = file[FIDUCIAL]["power"][:]
            self.done = file["done"][:].astype(bool)
            self.fiducial_done = file[FIDUCIAL]["done"][:].astype(bool)
            self.solvers = file[SOLVERS][:].astype(str) if SOLVERS in file else None
            large = ["density", COEFFICIENTS] if self.geometry.sets else ["density"]
            self._offsets = {name: file[name].id.get_offset() for name in large}
        if None in self._offsets.values():
            raise UserError(
                f"{path}: its cubes were chunked or compressed; "
                "restore it with 'h5repack -f NONE -l CONTI'"
            )

    def __len__(self) -> int:
        return len(self.done)

    @cached_property
    def density(self) -> np.ndarray:
        shape = (len(self), *(self.geometry.grid,) * 3)
        return np.asarray(np.memmap(self.path, np.float32, "r", self._offsets["density"], shape))

    def cube(self, index: int) -> Cube:
        spectrum = Spectrum(self.k, self.power[index], self.modes, float(self.shot_noise[index]))
        coefficients = self.coefficients(index) if self.geometry.sets else None
        return Cube(self.density[index], spectrum, coefficients)

    def coefficients(self, index: int) -> np.ndarray:
        """A cube's, by (sub-cube, function). Read, not mapped, so that a pass keeps no memory."""
        sets, functions = self.geometry.coefficients_shape
        place = self._offsets[COEFFICIENTS] + 4 * sets * functions * int(index)
        return np.fromfile(self.path, np.float32, sets * functions, offset=place).reshape(sets, -1)

    def labels(self, names: list[str]) -> np.ndarray:
        """(cube, name) values of the named parameters."""
        return np.column_stack([self.parameters[name] for name in names])


def is_dataset(path: Path) -> bool:
    with open_hdf5(path) as file:
        return "fingerprint" in file.attrs


def open_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Open a finished dataset; a half-written one is refused."""
    dataset = Dataset(Path(path))
    missing = np.sum(~dataset.done) + np.sum(~dataset.fiducial_done)
    if missing:
        raise UserError(
            f"{path}: is unfinished, with {missing} cubes missing; "
            "run the command that made it again"
        )
    return dataset
