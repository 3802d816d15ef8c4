"""Working out a file's length unit, and refusing to guess it."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.chunks import pieces
from hpcosmo.core.errors import UserError, require_choice
from hpcosmo.cosmology.growth import CRITICAL_DENSITY
from hpcosmo.mesh.assignment import CHUNK
from hpcosmo.snapshots.contents import Block, Contents

MEGAPARSEC_CM = 3.085677581e24

_UNITS = {"mpc/h": 1.0, "kpc/h": 1e-3, "mpc": 1.0, "kpc": 1e-3}


def megaparsecs(centimetres: float) -> float:
    """A unit in Mpc, without the last digits in which codes' parsecs differ."""
    return float(f"{centimetres / MEGAPARSEC_CM:.4g}")


def cube_side(path: Path, box: ArrayLike) -> float | None:
    sides = np.ravel(box).astype(float)
    if (
        not np.isfinite(sides).all()
        or not (sides[0] == 0 or 1e-30 < sides[0] < 1e30)
        or not np.allclose(sides, sides[0])
    ):
        raise UserError(f"{path}: its box is {sides.tolist()}; only periodic cubes can be read")
    return float(sides[0]) or None


def named_unit(path: Path, name: str, h: float | None) -> float:
    """One of the --length-unit choices, in Mpc/h."""
    name = name.lower()
    require_choice("length unit", name, _UNITS)
    if name.endswith("/h"):
        return _UNITS[name]
    if h is None:
        raise UserError(f"{path}: does not state h, so {name} cannot be converted; use {name}/h")
    return _UNITS[name] * h


def unit_from_density(contents: Contents) -> float | None:
    """The one usual length unit, in Mpc/h, in which the particles weigh what Ωm says.

    Masses are taken to be in 10¹⁰ M☉, carrying 1/h just when lengths do.
    """
    omega_m, h = contents.parameters.get("omega_m"), contents.parameters.get("h", 1.0)
    if not omega_m or not contents.box_size:
        return None
    density = sum(map(_total_mass, contents.blocks)) / contents.box_size**3
    fits = set()
    for unit in (1.0, 1e-3):
        ratio = density / unit**3 / (omega_m * CRITICAL_DENSITY)
        # Below 1 where baryons or neutrinos are left out, and far below for halos alone.
        if (1e-6 if contents.only_groups else 0.78) < ratio < 1.05:
            fits.add(unit)
        if abs(ratio / h**2 - 1) < 0.02 and not contents.only_groups:
            fits.add(unit * h)
    return fits.pop() if len(fits) == 1 else None


def unit_from_extent(contents: Contents, box_size: float) -> float | None:
    """For a header with no box: Mpc/h or kpc/h, whichever makes the particles span `box_size`.

    The masses must confirm that size, by giving a matter density that a universe could have.
    """
    omega_m = sum(map(_total_mass, contents.blocks)) / box_size**3 / CRITICAL_DENSITY
    chunks = (b.positions(rows) for b in contents.blocks for rows in pieces(b.count, CHUNK))
    span = np.ptp([(chunk.min(), chunk.max()) for chunk in chunks])
    fits = [unit for unit in (1.0, 1e-3) if 0.8 < span * unit / box_size < 1.1]
    return fits[0] if fits and 0.02 < omega_m < 1.5 else None


def _total_mass(block: Block) -> float:
    masses = block.masses
    if not callable(masses):
        return masses * block.count
    return float(sum(masses(rows).sum(dtype=float) for rows in pieces(block.count, CHUNK)))
