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
from hpcosmo.dataset.layout import FIDUCIAL, FORMAT_VERSION, column_name
from hpcosmo.mesh.shells import Spectrum
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.snapshot import reading


class Dataset:
    """The small arrays are in memory; `density` is mapped from disk, and may exceed memory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path), open_hdf5(path) as file:
            header = attributes(file, "/")
            if "format_version" not in header:
                raise UserError(f"{path}: is not an hpcosmo dataset, as 'preprocess' would make")
            check_stamp(path, header, FORMAT_VERSION)
            self.geometry = Geometry(**{name: header[name] for name in Geometry.model_fields})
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
            self._density_offset = file["density"].id.get_offset()
        if self._density_offset is None:
            raise UserError(
                f"{path}: its density was chunked or compressed; "
                "restore it with 'h5repack -f NONE -l CONTI'"
            )

    def __len__(self) -> int:
        return len(self.done)

    @cached_property
    def density(self) -> np.ndarray:
        shape = (len(self), *(self.geometry.grid,) * 3)
        return np.asarray(np.memmap(self.path, np.float32, "r", self._density_offset, shape))

    def cube(self, index: int) -> Cube:
        spectrum = Spectrum(self.k, self.power[index], self.modes, float(self.shot_noise[index]))
        return Cube(self.density[index], spectrum)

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
