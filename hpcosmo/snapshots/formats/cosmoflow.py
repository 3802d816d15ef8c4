"""CosmoFlow's HDF5 samples: histograms of particle counts, one channel for each redshift."""

from pathlib import Path

import h5py
import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import Contents, ReadyGrids
from hpcosmo.snapshots.hdf5 import open_hdf5, row_reader
from hpcosmo.snapshots.labels.names import standard_parameters


def recognises(file: h5py.File) -> bool:
    return "full" in file and file["full"].ndim == 4


def read(path: Path) -> Contents:
    with open_hdf5(path) as file:
        shape = file["full"].shape
        # unitPar is rescaled, so it never takes a physical parameter's name.
        labels = {f"unit_{n}": value for n, value in enumerate(np.ravel(file.get("unitPar", [])))}
        if "physPar" in file and "namePar" in file:
            names = np.ravel(file["namePar"][()]).astype("S").astype(str).tolist()
            labels |= dict(zip(names, np.ravel(file["physPar"]), strict=True))
    full = row_reader(path, "full")
    if len(set(shape[:3])) == 1:
        grids = ReadyGrids(
            shape[0], shape[3], lambda n, planes: full((planes, ..., n)), "ngp", False
        )
    elif len(set(shape[1:])) == 1:  # LBANN's copies have the channels first
        grids = ReadyGrids(shape[1], shape[0], lambda n, planes: full((n, planes)), "ngp", False)
    else:
        raise UserError(f"{path}: 'full' has shape {shape}, which is not a cube with channels")
    return Contents(
        "cosmoflow", [path], [], parameters=standard_parameters(path, labels), grids=grids
    )
