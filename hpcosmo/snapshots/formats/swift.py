"""SWIFT's HDF5 snapshots: no h in any unit, and velocities that are already peculiar."""

from dataclasses import replace
from pathlib import Path

import h5py

from hpcosmo.snapshots.contents import PECULIAR_KM_S, Contents
from hpcosmo.snapshots.facts import cgs_unit, cube_side, stated_facts
from hpcosmo.snapshots.formats.gadget_hdf5 import read_particles
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.spellings import by_meaning
from hpcosmo.snapshots.units import from_cgs

_NEUTRINOS = 6


def recognises(file: h5py.File) -> bool:
    return "Unit length in cgs (U_L)" in attributes(file, "Units")


def read(path: Path) -> Contents:
    with open_hdf5(path) as file:
        header = by_meaning(attributes(file, "Units", "Cosmology", "Header"))
    if "omega_m" in header:  # which leaves out the neutrinos
        header["omega_m"] += header.get("omega_nu", 0.0)
    header.pop("time", None)  # cosmic time, and not the scale factor
    particles = read_particles(path, header)
    velocity = PECULIAR_KM_S
    if header.get("time_cgs"):
        velocity = from_cgs("velocity", header["length_cgs_without_h"] / header["time_cgs"], 0)
    contents = Contents(
        "swift",
        particles.files,
        particles.blocks,
        box_size=cube_side(path, header.get("box_size", 0)),
        length_unit=cgs_unit(path, header, "length", h_power=0),
        velocity_unit=particles.unit_of("velocity") or velocity,
        mass_unit=cgs_unit(path, header, "mass", h_power=0),
        parameters=stated_facts(path, header),
    )
    if any(block.count and block.particle_type == _NEUTRINOS for block in particles.blocks):
        return replace(contents, neutrino_type=_NEUTRINOS)
    return contents
