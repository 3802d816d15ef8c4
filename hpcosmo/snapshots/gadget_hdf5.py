"""HDF5 snapshots of Gadget-2, -3 and -4, Arepo and Quijote."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import replacing, stamp
from hpcosmo.cosmology.growth import CRITICAL_DENSITY
from hpcosmo.mesh.assignment import CHUNK
from hpcosmo.nbody.simulation import Universe
from hpcosmo.parallel.devices import to_host
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents, pieces, stated
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5, row_reader
from hpcosmo.snapshots.parts import all_parts, check_totals, total_counts
from hpcosmo.snapshots.snapshot import reading
from hpcosmo.snapshots.units import MEGAPARSEC_CM, cube_side, megaparsecs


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


class Species(NamedTuple):
    positions: np.ndarray  # Mpc/h
    velocities: np.ndarray  # peculiar km/s
    masses: np.ndarray | float = 1.0  # over the mean of all particles


def write(path: Path, universe: Universe, settings: dict[str, Any]) -> None:
    species = {DARK_MATTER: Species(to_host(universe.positions), to_host(universe.velocities))}
    parameters = vars(universe.cosmology) | {"redshift": universe.redshift}
    write_species(path, species, universe.box_size, parameters, settings)


def write_species(
    path: Path,
    by_type: dict[int, Species],
    box_size: float,
    parameters: dict[str, float],
    settings: dict[str, Any],
) -> None:
    """One Gadget HDF5 file, in Mpc/h, 10¹⁰ M☉/h and Gadget's km/s / √a."""
    a, omega_m = 1 / (1 + parameters["redshift"]), parameters["omega_m"]
    counts = np.zeros(max(6, max(by_type) + 1), np.uint64)
    counts[list(by_type)] = [len(one.positions) for one in by_type.values()]
    total, table = int(counts.sum()), np.zeros(len(counts))
    mean_mass = omega_m * CRITICAL_DENSITY * box_size**3 / total
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        for kind, (positions, peculiar, masses) in by_type.items():
            group, count = file.create_group(f"PartType{kind}"), len(positions)
            group["Coordinates"] = positions
            if np.ptp(masses):
                group["Masses"] = mean_mass * masses
            else:
                table[kind] = mean_mass * np.max(masses)
            velocities = group.create_dataset("Velocities", (count, 3), np.float32)
            numbers = group.create_dataset(
                "ParticleIDs", (count,), np.min_scalar_type(total | 1 << 31)
            )
            for rows in pieces(count, CHUNK):
                velocities[rows] = peculiar[rows] / a**0.5
                numbers[rows] = np.arange(rows.start, rows.stop) + int(counts[:kind].sum()) + 1
        file.create_group("Header").attrs.update(
            NumPart_ThisFile=counts,
            NumPart_Total=counts.astype(np.uint32),
            NumPart_Total_HighWord=(counts >> 32).astype(np.uint32),
            MassTable=table,
            NumFilesPerSnapshot=1,
            BoxSize=box_size,
            Time=a,
            Redshift=parameters["redshift"],
            Omega0=omega_m,
            OmegaBaryon=parameters.get("omega_b", 0.0),
            OmegaLambda=1 - omega_m,
            HubbleParam=parameters.get("h", 0.0),
            UnitLength_in_cm=MEGAPARSEC_CM,
            UnitMass_in_g=1.98841e43,
            UnitVelocity_in_cm_per_s=1e5,
        )
        record = file.create_group("hpcosmo").attrs
        record.update(stamp(1), settings=json.dumps(settings), **parameters)


def written_settings(path: Path) -> dict[str, Any]:
    """The settings that `write` recorded; none in another code's file."""
    with open_hdf5(path) as file:
        return json.loads(attributes(file, "hpcosmo").get("settings", "{}"))
