"""SWIFT's HDF5 snapshots: no h in any unit, and velocities that are already peculiar."""

from pathlib import Path

import h5py

from hpcosmo.snapshots.contents import Contents, stated
from hpcosmo.snapshots.formats.gadget_hdf5 import read_blocks
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.units import cube_side, megaparsecs

_LENGTH, _TIME = "Unit length in cgs (U_L)", "Unit time in cgs (U_t)"


def recognises(file: h5py.File) -> bool:
    return _LENGTH in attributes(file, "Units")


def read(path: Path) -> Contents:
    with open_hdf5(path) as file:
        header = attributes(file, "Units", "Header")
        cosmology = attributes(file, "Cosmology")
    if not cosmology.get("Cosmological run", 1):
        cosmology = {}
    redshift = header.get("Redshift")
    if "Scale-factor" in header:
        redshift = 1 / header["Scale-factor"] - 1
    parameters = stated(
        path,
        redshift=redshift,
        omega_m=cosmology.get("Omega_m")
        or cosmology.get("Omega_cdm", 0) + cosmology.get("Omega_b", 0),
        omega_b=cosmology.get("Omega_b"),
        h=cosmology.get("h"),
    )
    return Contents(
        "swift",
        *read_blocks(path, header),
        cube_side(path, header.get("BoxSize", 0)),
        megaparsecs(header[_LENGTH]) * parameters["h"] if "h" in parameters else None,
        header[_LENGTH] / header[_TIME] / 1e5,
        parameters,
    )
