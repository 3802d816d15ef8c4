"""Writing particles as a Gadget HDF5 snapshot."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from hpcosmo.compute.devices import to_host
from hpcosmo.core.chunks import pieces
from hpcosmo.core.files import replacing, stamp
from hpcosmo.cosmology.parameters import PARAMETERS
from hpcosmo.mesh.assignment import CHUNK
from hpcosmo.nbody.simulation import Universe
from hpcosmo.snapshots.contents import DARK_MATTER
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.scales import GADGET_MASS, mean_mass
from hpcosmo.snapshots.units import MEGAPARSEC_CM, SOLAR_MASS_G


class Species(NamedTuple):
    positions: np.ndarray  # Mpc/h
    velocities: np.ndarray  # peculiar km/s
    masses: np.ndarray | float = 1.0  # over the mean of all particles


def write(path: Path, universe: Universe, settings: dict[str, Any]) -> None:
    species = {DARK_MATTER: Species(to_host(universe.positions), to_host(universe.velocities))}
    write_species(path, species, universe.box_size, facts_of(universe), settings)


def facts_of(universe: Universe) -> dict[str, float]:
    """What a simulation's header states: its whole cosmology and its redshift."""
    cosmology = {name: float(getattr(universe.cosmology, name)) for name in PARAMETERS}
    return cosmology | {"redshift": float(universe.redshift)}


def write_species(
    path: Path,
    by_type: dict[int, Species],
    box_size: float,
    parameters: dict[str, float],
    settings: dict[str, Any],
    origin: dict[str, str] | None = None,
) -> None:
    """One Gadget HDF5 file, in Mpc/h, 10¹⁰ M☉/h and Gadget's km/s / √a.

    The particles are the cold matter. All of `parameters` are kept in the group `hpcosmo`.
    """
    a, omega_m = 1 / (1 + parameters["redshift"]), parameters["omega_m"]
    counts = np.zeros(max(6, max(by_type) + 1), np.uint64)
    counts[list(by_type)] = [len(one.positions) for one in by_type.values()]
    total, table = int(counts.sum()), np.zeros(len(counts))
    mean = mean_mass(path, parameters, box_size, total) / GADGET_MASS
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        for kind, (positions, peculiar, masses) in by_type.items():
            group, count = file.create_group(f"PartType{kind}"), len(positions)
            group["Coordinates"] = positions
            if np.ptp(masses):
                group["Masses"] = mean * masses
            else:
                table[kind] = mean * np.max(masses)
            velocities = group.create_dataset("Velocities", (count, 3), np.float32)
            id_type = np.uint32 if total < 2**32 else np.uint64
            numbers = group.create_dataset("ParticleIDs", (count,), id_type)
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
            UnitMass_in_g=GADGET_MASS * SOLAR_MASS_G,
            UnitVelocity_in_cm_per_s=1e5,
        )
        file.attrs.update(origin or {})
        record = file.create_group("hpcosmo").attrs
        record.update(stamp(1), settings=json.dumps(settings), **parameters)


def written_settings(path: Path) -> dict[str, Any]:
    """The settings that `write` recorded; none in another code's file."""
    with open_hdf5(path) as file:
        return json.loads(attributes(file, "hpcosmo").get("settings", "{}"))
