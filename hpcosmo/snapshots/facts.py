"""From a header, under the names of `spellings`, to the box, redshift and cosmology it states."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.parameters import FACTS, is_flat, neutrino_density
from hpcosmo.snapshots.contents import DARK_MATTER, NEUTRINOS, Block, Contents
from hpcosmo.snapshots.units import Quantity, Unit, from_cgs

Entries = Mapping[str, Any]

_BY_SPECIES = ("m_nu", "neutrino_degeneracy", "omega_nu")  # lists, with an entry for each
_ROUNDING = 1e-6  # of a scale factor or redshift in single precision


def cube_side(path: Path, box: ArrayLike) -> float | None:
    """None for a box of 0, which is how codes leave it unset."""
    sides = _numbers(path, "box", box)
    if (
        not np.isfinite(sides).all()
        or not (sides[0] == 0 or 1e-30 < sides[0] < 1e30)
        or not np.allclose(sides, sides[0])
    ):
        raise UserError(f"{path}: its box is {sides.tolist()}; only periodic cubes can be read")
    return float(sides[0]) or None


def stated_facts(path: Path, header: Entries) -> dict[str, float]:
    """The redshift and cosmology, as far as they are set. Codes leave the rest at zero."""
    if not header.get("cosmological", 1):
        return {}

    # A list of differing values, as for a stack of grids, states none for the file as a whole.
    header = {
        name: entry
        for name, entry in header.items()
        if name in _BY_SPECIES or np.size(entry) == 1 or len(np.unique(entry)) == 1
    }

    def value(name: str) -> float:
        numbers = _numbers(path, name, header.get(name, 0.0))
        return float(numbers.sum() if name in _BY_SPECIES else numbers[0])

    facts = {name: value(name) for name in ("omega_b", "h", "sigma_8", "n_s") if value(name)}
    if 20 <= facts.get("h", 0) <= 150:  # H0 in km/s/Mpc, as early versions of MUSIC wrote
        facts["h"] /= 100
    if value("w_0"):
        facts |= {"w_0": value("w_0"), "w_a": value("w_a")}
    elif value("w_a"):
        facts["w_a"] = value("w_a")
    facts |= _neutrino_mass(path, header, facts.get("h"))

    omega_m = value("omega_m")
    if not omega_m and value("omega_cdm") and "omega_b" in header:
        from_mass = neutrino_density(facts.get("m_nu", 0.0), facts.get("h", np.inf))
        omega_m = value("omega_cdm") + value("omega_b") + (value("omega_nu") or from_mass)
    if omega_m:
        facts["omega_m"] = omega_m
    omega_k = value("omega_k")
    if omega_m and "omega_lambda" in header and "omega_k" not in header:
        omega_k = 1 - omega_m - value("omega_lambda") - value("omega_fluid")
    if not is_flat(omega_k):
        facts["omega_k"] = round(omega_k, 6)

    redshift = _redshift(header, value("redshift"), value("scale_factor"), value("time"), omega_m)
    if redshift is not None:
        facts["redshift"] = 0.0 if abs(redshift) < _ROUNDING else redshift
    for name, number in facts.items():
        if not min(-1, FACTS[name].limits[0]) < number < 1e4:
            raise UserError(f"{path}: its header has {name} = {number:g}; correct or replace it")
    return facts


def cgs_unit(path: Path, header: Entries, quantity: Quantity, h_power: float) -> Unit | None:
    """The unit that the header gives in cgs, which carries this power of h unless named so."""
    for name, power in ((f"{quantity}_cgs", h_power), (f"{quantity}_cgs_without_h", 0)):
        if cgs := _numbers(path, name, header.get(name, 0.0))[0]:
            if not 0 < cgs < np.inf:
                raise UserError(f"{path}: its {quantity} unit is {cgs:g}; correct or replace it")
            return from_cgs(quantity, cgs, power)
    return None


def array_unit(own: Entries, quantity: Quantity) -> Unit | None:
    """The unit that an array's own attributes give in cgs, if they are complete."""
    if not own.get("to_cgs", 0) > 0 or not {"h_power", "a_power"} <= own.keys():
        return None
    a_power = own["a_power"] - (quantity == "length")  # one power of a makes a length comoving
    return from_cgs(quantity, own["to_cgs"], own["h_power"], a_power)


def with_neutrino_particles(contents: Contents, share: float = 1.0) -> Contents:
    """Note if type 2 is neutrinos, and their summed mass where the header does not state it.

    They are lighter than the dark matter, which fills the box from a lattice of n³; in a zoom it
    does not. `share` is the part of the neutrinos that the particles stand for.
    """
    dark = [block for block in contents.blocks if block.particle_type == DARK_MATTER]
    light = [block for block in contents.blocks if block.particle_type == NEUTRINOS]
    count = sum(block.count for block in dark)
    if round(count ** (1 / 3)) ** 3 != count or not 0 < _first_mass(light) < _first_mass(dark):
        return contents
    facts = dict(contents.parameters)
    if {"omega_m", "h"} <= facts.keys() and "m_nu" not in facts:
        neutrinos = sum(block.total_mass() for block in light)
        cold = sum(block.total_mass() for block in contents.blocks) - neutrinos
        facts["m_nu"] = _summed_mass(
            facts["omega_m"] * neutrinos / (neutrinos + share * cold), facts["h"]
        )
    if facts.get("m_nu", 0.0) > FACTS["m_nu"].limits[1]:  # a second kind of dark matter
        return contents
    return replace(contents, parameters=facts, neutrino_type=NEUTRINOS)


def _redshift(
    header: Entries, redshift: float, scale_factor: float, time: float, omega_m: float
) -> float | None:
    """A stated redshift comes first: MUSIC2 also writes it in place of the scale factor."""
    if abs(redshift) >= _ROUNDING or np.isnan(redshift):
        return redshift
    if scale_factor:
        return 1 / scale_factor - 1
    if "redshift" not in header:
        return 1 / time - 1 if time and omega_m else None
    # In Gadget's header a redshift of 0 may be merely unset, and its time then disagrees.
    agrees = "time" not in header or abs(time - 1) < 1e-3 or (not time and omega_m)
    return 0.0 if agrees else None


def _neutrino_mass(path: Path, header: Entries, h: float | None) -> dict[str, float]:
    if "m_nu" in header:
        masses = _numbers(path, "m_nu", header["m_nu"] if np.size(header["m_nu"]) else 0.0)
        degeneracy = _numbers(path, "deg_nu", header.get("neutrino_degeneracy", 1.0))
        return {"m_nu": float((masses * degeneracy).sum())}
    if "omega_nu" in header and h:
        return {"m_nu": _summed_mass(_numbers(path, "omega_nu", header["omega_nu"]).sum(), h)}
    return {}


def _summed_mass(omega_nu: float, h: float) -> float:
    """In eV, from Ων."""
    return round(float(omega_nu / neutrino_density(1.0, h)), 4)


def _numbers(path: Path, name: str, value: Any) -> np.ndarray:
    with suppress(ValueError, TypeError):
        if np.size(value):
            return np.ravel(value).astype(float)
    raise UserError(f"{path}: its header has {name} = '{value}'; store a number there")


def _first_mass(blocks: list[Block]) -> float:
    masses = next((block.masses for block in blocks if block.count), 0.0)
    return float(masses(slice(0, 1))[0]) if callable(masses) else masses
