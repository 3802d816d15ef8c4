"""CONCEPT's own HDF5 snapshots: units in words and without h, and momenta p = m a v."""

from pathlib import Path

import h5py

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import DARK_MATTER, GAS, NEUTRINOS, Block, Contents, scaled
from hpcosmo.snapshots.facts import cube_side, stated_facts
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5, row_reader
from hpcosmo.snapshots.spellings import by_meaning
from hpcosmo.snapshots.units import MEGAPARSEC_CM, Unit, as_unit

_TYPES = {"baryon": GAS, "baryons": GAS, "neutrino": NEUTRINOS, "neutrinos": NEUTRINOS}
_MEGAPARSEC_KM = MEGAPARSEC_CM / 1e5


def recognises(file: h5py.File) -> bool:
    return "components" in file and "unit length" in file.attrs


def read(path: Path) -> Contents:
    blocks = []
    with open_hdf5(path) as file:
        raw = attributes(file, "/")
        for name, component in file["components"].items():
            if "N" not in component.attrs:  # a fluid
                continue
            if "pos" not in component:
                raise UserError(
                    f"{path}: '{name}' has no array 'pos'; convert it to Gadget's format"
                )
            mass, momenta = float(component.attrs["mass"]), f"{component.name}/mom"
            block = Block(
                path,
                _TYPES.get(component.attrs.get("species"), DARK_MATTER),
                len(component["pos"]),
                row_reader(path, f"{component.name}/pos"),
                mass,
                scaled(row_reader(path, momenta), 1 / mass) if momenta in file else None,
            )
            blocks.append(block)
    header = by_meaning(raw)
    length = as_unit(path, "length", header["length_unit"])
    seconds = as_unit(path, "time", raw["unit time"]).scale
    header["h"] = round(raw["H0"] / seconds * _MEGAPARSEC_KM / 100, 6)
    has_neutrinos = any(block.particle_type == NEUTRINOS for block in blocks)
    return Contents(
        "concept",
        [path],
        blocks,
        box_size=cube_side(path, header.get("box_size", 0)),
        length_unit=length,
        velocity_unit=Unit(length.scale * _MEGAPARSEC_KM / seconds, a_power=-1),
        mass_unit=header.get("mass_unit"),
        parameters=stated_facts(path, header),
        neutrino_type=NEUTRINOS if has_neutrinos else None,
    )
