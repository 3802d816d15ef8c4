"""HDF5 access that the formats share."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcosmo.snapshots.contents import RowReader


def open_hdf5(path: Path) -> h5py.File:
    """Open for reading, without the locks that many parallel file systems lack."""
    return h5py.File(path, "r", locking=False)


def row_reader(path: Path, name: str) -> RowReader:
    def read(rows: Any) -> np.ndarray:
        with open_hdf5(path) as file:
            if file[name].chunks or file[name].is_virtual:  # so it may be compressed
                import hdf5plugin  # noqa: F401  (registers Blosc, which Quijote uses)
            return file[name][rows]

    return read


def attributes(file: h5py.File, *groups: str) -> dict[str, Any]:
    """The attributes of those groups that exist, later ones winning; lone values as scalars."""
    found = {
        name: value
        for group in groups
        if group in file
        for name, value in file[group].attrs.items()
    }
    return {
        name: np.ravel(value)[0] if np.size(value) == 1 else value for name, value in found.items()
    }
