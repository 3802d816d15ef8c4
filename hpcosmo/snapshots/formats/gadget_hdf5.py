"""HDF5 snapshots of Gadget-2, -3 and -4, Arepo and Quijote."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import Block, Contents, stated
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5, row_reader
from hpcosmo.snapshots.parts import all_parts, check_totals, total_counts
from hpcosmo.snapshots.snapshot import reading
from hpcosmo.snapshots.units import cube_side, megaparsecs


def recognises(file: h5py.File) -> bool:
    return "Header" in file and (
        "NumPart_Total" in file["Header"].attrs or any(name.startswith("PartType") for name in file)
    )


def read(path: Path) -> Contents:
    with open_hdf5(path) as file:
        header = attributes(file, "Units", "Parameters", "Header")
        own_record = attributes(file, "hpcosmo")
    files, blocks = read_blocks(path, header)
    # Gadget-4 may keep h out of its units, by setting HubbleParam to 1 and Hubble to H0.
    unit_h = header.get("HubbleParam")
    length_unit, hubble_scale = None, 1.0
    if header.get("UnitLength_in_cm"):
        length_unit = megaparsecs(header["UnitLength_in_cm"])
        kilometres_a_second = header.get("UnitVelocity_in_cm_per_s", 1e5) / 1e5
        if header.get("Hubble"):
            hubble_scale = round(header["Hubble"] * kilometres_a_second / length_unit / 100, 6)
        length_unit *= hubble_scale
    redshift = header.get("Redshift")
    return Contents(
        "gadget-hdf5",
        files,
        blocks,
        cube_side(path, header.get("BoxSize", 0)),
        length_unit,
        header.get("UnitVelocity_in_cm_per_s", 1e5) / 1e5 / np.sqrt(1 + (redshift or 0)),
        stated(
            path,
            **{name: own_record.get(name) for name in ("sigma_8", "n_s")},
            redshift=redshift,
            omega_m=header.get("Omega0"),
            omega_b=header.get("OmegaBaryon"),
            h=unit_h and unit_h * hubble_scale,
        ),
    )


def read_blocks(path: Path, header: dict[str, Any]) -> tuple[list[Path], list[Block]]:
    """The files and particles of the set that `path` belongs to."""
    blocks = list(_blocks_in(path))
    high_words = header.get("NumPart_Total_HighWord", header.get("NumPart_HighWord"))
    totals = np.atleast_1d(total_counts(header.get("NumPart_Total", []), high_words))
    files = [path, *_virtual_sources(path)]
    # A merged or virtual file holds every particle, whatever its count of files says.
    if sum(block.count for block in blocks) < totals.sum():
        files = all_parts(path, int(header.get("NumFilesPerSnapshot", 1)))
        blocks = [block for part in files for block in _blocks_in(part)]
    check_totals(path, blocks, totals)
    return files, blocks


def _virtual_sources(path: Path) -> list[Path]:
    """The files behind a virtual one. HDF5 would read zeros in place of a missing one."""
    with open_hdf5(path) as file:
        arrays = [group["Coordinates"] for group in file.values() if _holds_particles(group)]
        names = {part.file_name for a in arrays if a.is_virtual for part in a.virtual_sources()}
    sources = [path.parent / name for name in sorted(names - {"."})]
    for source in sources:
        with reading(source), open_hdf5(source):
            pass
    return sources


def _holds_particles(item: object) -> bool:
    return isinstance(item, h5py.Group) and "Coordinates" in item


def _blocks_in(path: Path) -> Iterator[Block]:
    with reading(path), open_hdf5(path) as file:
        table = np.atleast_1d(file["Header"].attrs.get("MassTable", []))
        for name in file:
            if not name.removeprefix("PartType").isdigit() or not _holds_particles(file[name]):
                continue
            group, particle_type = file[name], int(name.removeprefix("PartType"))
            shape = group["Coordinates"].shape
            if len(shape) != 2 or shape[1] != 3:
                raise UserError(f"{path}: {name}/Coordinates has shape {shape}, not (n, 3)")
            mass = float(table[particle_type]) if particle_type < len(table) else 0.0
            each_has_mass = not mass and "Masses" in group
            yield Block(
                path,
                particle_type,
                shape[0],
                row_reader(path, f"{name}/Coordinates"),
                row_reader(path, f"{name}/Masses") if each_has_mass else mass,
                row_reader(path, f"{name}/Velocities") if "Velocities" in group else None,
            )
