"""From a path to a snapshot: its format, its particle types and its scale."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hpcosmo.core.agreement import stated_or_given
from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.cosmology.parameters import FACTS, require_physical
from hpcosmo.mesh.stencils import ORDERS
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents
from hpcosmo.snapshots.formats import (
    arrays,
    bigfile,
    cosmoflow,
    gadget_binary,
    gadget_hdf5,
    swift,
    text,
)
from hpcosmo.snapshots.grid import GridSnapshot
from hpcosmo.snapshots.hdf5 import open_hdf5
from hpcosmo.snapshots.locating import kind_of, locate
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.snapshot import Snapshot, reading
from hpcosmo.snapshots.units import named_unit, unit_from_density, unit_from_extent


@dataclass(frozen=True)
class ReadOptions:
    """What to read from a file, and what the file does not say."""

    box_size: float | None = None  # Mpc/h
    length_unit: str | None = None  # Mpc/h, kpc/h, Mpc or kpc
    types: Sequence[int] | None = (DARK_MATTER,)  # Gadget's particle types; None for all
    array: str | None = None  # in an .npz or a plain HDF5 file
    index: int | None = None  # among a file's ready-made grids
    scheme: str | None = None  # that a ready-made grid was painted with
    parameters: Mapping[str, float] = field(default_factory=dict)  # redshift, omega_m, h, …


def open_snapshot(
    path: str | os.PathLike[str], box_size: float | None = None, **options: Any
) -> Snapshot:
    """Read a snapshot's headers; its particles or grid stay on disk until asked for.

    The options are the fields of `ReadOptions`.
    """
    return open_with(Path(path), ReadOptions(box_size, **options))


def open_with(path: Path, options: ReadOptions) -> Snapshot:
    if options.box_size is not None:
        require_positive("the box size", options.box_size)
    scheme = options.scheme and options.scheme.lower()
    if scheme:
        require_choice("assignment scheme", scheme, ORDERS)
    with reading(path):
        path = locate(path)
        contents = with_given(path, _read(path, options.array), options.parameters)
        if contents.grids:
            return GridSnapshot(path, contents, options.box_size, options.index, scheme)
        blocks = _select(path, contents, options.types)
        box_size, unit = _scale(path, contents, options.box_size, options.length_unit)
        return ParticleSnapshot(path, contents, box_size, blocks, unit)


def with_given(path: Path, contents: Contents, given: Mapping[str, float]) -> Contents:
    """The contents, with the user's parameters where the file is silent."""
    for name in given:
        require_choice("parameter", name, FACTS)
    parameters = stated_or_given(path, contents.parameters, given)
    added = {name: parameters[name] for name in parameters.keys() - contents.parameters.keys()}
    require_physical(**added)
    return replace(contents, parameters=parameters, given=contents.given.union(added))


def _read(path: Path, array: str | None) -> Contents:
    kind = kind_of(path)
    if kind == "npz":
        return arrays.read_npz(path, array)
    if kind == "hdf5":
        with open_hdf5(path) as file:
            formats = [one for one in (swift, gadget_hdf5, cosmoflow) if one.recognises(file)]
        return formats[0].read(path) if formats and not array else arrays.read_hdf5(path, array)
    readers = {"bigfile": bigfile.read, "gadget": gadget_binary.read, "npy": arrays.read_npy}
    return readers.get(kind, text.read)(path)


def _select(path: Path, contents: Contents, types: Sequence[int] | None) -> list[Block]:
    present = sorted({block.particle_type for block in contents.blocks if block.count})
    if not present:
        raise UserError(f"{path}: holds no particles")
    types = types or present
    for wanted in types:
        if wanted not in present:
            kind = (
                "dark matter (type 1)" if wanted == DARK_MATTER else f"particles of type {wanted}"
            )
            listed = ",".join(map(str, present))
            raise UserError(f"{path}: holds no {kind}; select what it has with --types {listed}")
    return [block for block in contents.blocks if block.count and block.particle_type in types]


def _scale(
    path: Path, contents: Contents, box_size: float | None, unit_name: str | None
) -> tuple[float | None, float | None]:
    """The box size and the file's length unit, both in Mpc/h."""
    if unit_name:
        unit: float | None = named_unit(path, unit_name, contents.parameters.get("h"))
    else:
        unit = contents.length_unit or unit_from_density(contents)
    if contents.box_size is None:
        return box_size, unit or (box_size and unit_from_extent(contents, box_size))
    if unit is None:
        return box_size, box_size and box_size / contents.box_size
    stated_box = float(f"{contents.box_size * unit:.12g}")
    if box_size is not None and not math.isclose(box_size, stated_box, rel_tol=1e-3):
        raise UserError(
            f"{path}: its box is {stated_box:g} Mpc/h, not {box_size:g}; leave out --box-size, "
            "or correct the file's unit with --length-unit"
        )
    return stated_box, unit
