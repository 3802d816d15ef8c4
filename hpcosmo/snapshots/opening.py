"""From a path to a snapshot: its format, its particle types and its scale."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from pathlib import Path

import numpy as np

from hpcosmo.core.agreement import option_name, stated_or_given
from hpcosmo.core.errors import UserError, require_choice, require_positive
from hpcosmo.cosmology.parameters import FACTS, require_physical
from hpcosmo.mesh.stencils import ORDERS
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents
from hpcosmo.snapshots.formats import (
    arrays,
    bigfile,
    concept,
    cosmoflow,
    gadget_binary,
    gadget_hdf5,
    picola,
    swift,
    text,
)
from hpcosmo.snapshots.grid import GridSnapshot
from hpcosmo.snapshots.hdf5 import open_hdf5
from hpcosmo.snapshots.locating import kind_of, locate
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.scales import box_and_unit, check_overruling
from hpcosmo.snapshots.snapshot import Snapshot, reading
from hpcosmo.snapshots.units import as_unit

_HDF5_FORMATS = (swift, gadget_hdf5, concept, cosmoflow)


@dataclass(frozen=True)
class ReadOptions:
    """What to read from a file, and what the file does not say.

    - `box_size`: in Mpc/h
    - `length_unit`, `velocity_unit`, `mass_unit`: in words, such as "kpc/h", "km/s sqrt(a)" or
      "1e10 Msun/h"; they overrule the file's own
    - `types`: Gadget's particle types, or None for all; by default the dark matter
    - `array`: the name of the positions or grid in an .npz, plain HDF5 or bigfile file
    - `index`: which of a file's ready-made grids
    - `scheme`: "ngp", "cic", "tsc" or "pcs", with which a ready-made grid was painted
    - `parameters`: `redshift`, `omega_k` and those of `Cosmology`, where the file is silent
    - `unweighted`: count all particles alike, whatever masses the file gives them
    """

    box_size: float | None = None
    length_unit: str | None = None
    types: Sequence[int] | None = (DARK_MATTER,)
    array: str | None = None
    index: int | None = None
    scheme: str | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)
    velocity_unit: str | None = None
    mass_unit: str | None = None
    unweighted: bool | None = None

    def __post_init__(self) -> None:
        for name in ("length_unit", "velocity_unit", "mass_unit", "array", "scheme"):
            _require_kind(name, getattr(self, name), str, "text")
        for name, number in {**self.parameters, "box_size": self.box_size}.items():
            _require_kind(name, number, Real, "a number")
        _require_kind("index", self.index, Integral, "a whole number")
        if self.types is not None:  # one type may be given as a bare number
            object.__setattr__(self, "types", tuple(np.ravel(self.types).tolist()))
        for number in self.types or ():
            _require_kind("each of types", number, Integral, "a whole number")
        if self.box_size is not None:
            require_positive("the box size", self.box_size)
        if self.scheme:
            require_choice("assignment scheme", self.scheme.lower(), ORDERS)
        for name in self.parameters:
            require_choice("parameter", name, FACTS)


def open_snapshot(
    path: str | os.PathLike[str],
    box_size: float | None = None,
    *,
    length_unit: str | None = None,
    velocity_unit: str | None = None,
    mass_unit: str | None = None,
    types: int | Sequence[int] | None = DARK_MATTER,
    unweighted: bool = False,
    array: str | None = None,
    index: int | None = None,
    scheme: str | None = None,
    **parameters: float,
) -> Snapshot:
    """Read a snapshot's headers; its particles or grid stay on disk until asked for.

    `path` names a file, any part of a set, its stem or its folder. `box_size` (Mpc/h) and the
    other keywords are those of `ReadOptions`. `parameters` (`redshift`, `omega_m`, `h`, …) supply
    what the file does not state, and must agree with what it does. The result is a `Snapshot`.
    """
    options = ReadOptions(
        box_size=box_size,
        length_unit=length_unit,
        velocity_unit=velocity_unit,
        mass_unit=mass_unit,
        types=[types] if isinstance(types, int) else types,
        unweighted=unweighted or None,
        array=array,
        index=index,
        scheme=scheme,
        parameters=parameters,
    )
    return open_with(Path(path), options)


def open_with(path: Path, options: ReadOptions) -> Snapshot:
    with reading(path):
        path = locate(path)
        contents = _read(path, options.array)
    contents = _with_units(path, _with_given(path, contents, options.parameters), options)
    if contents.grids:
        box_size, _ = box_and_unit(path, contents, options.box_size)
        scheme = options.scheme and options.scheme.lower()
        return GridSnapshot(path, contents, box_size, options.index, scheme)
    blocks = _select(path, contents, options.types)
    if options.unweighted:
        blocks = [replace(block, masses=1.0) for block in blocks]
    with reading(path):  # the masses may have to tell the unit
        box_size, unit = box_and_unit(path, contents, options.box_size)
    return ParticleSnapshot(path, contents, box_size, blocks, unit)


def completed(snapshot: Snapshot, options: ReadOptions) -> Snapshot:
    """An open snapshot, with the options' box size and parameters where it has none."""
    path, known = snapshot.path, {"box_size": snapshot.box_size} if snapshot.box_size else {}
    box_size = stated_or_given(path, known, {"box_size": options.box_size}).get("box_size")
    contents = _with_given(path, snapshot.contents, options.parameters)
    if not isinstance(snapshot, ParticleSnapshot):
        return replace(
            snapshot, contents=contents, box_size=box_and_unit(path, contents, box_size)[0]
        )
    unit = snapshot.length_unit
    if not (snapshot.box_size and unit):
        with reading(path):
            box_size, unit = box_and_unit(path, contents, box_size)
    return replace(snapshot, contents=contents, box_size=box_size, length_unit=unit)


def _require_kind(name: str, value: object, kind: type, described: str) -> None:
    if value is not None and not isinstance(value, kind):
        raise UserError(f"{name} must be {described}, not {value!r}")


def _with_units(path: Path, contents: Contents, options: ReadOptions) -> Contents:
    if words := options.length_unit:
        with reading(path):
            check_overruling(path, contents, words)
        contents = replace(contents, length_unit=as_unit(path, "length", words))
    if words := options.velocity_unit:
        contents = replace(contents, velocity_unit=as_unit(path, "velocity", words))
    if words := options.mass_unit:
        unit = as_unit(path, "mass", words)
        contents = replace(contents, mass_unit=unit, given=contents.given | {"mass_unit"})
    return contents


def _with_given(path: Path, contents: Contents, given: Mapping[str, float]) -> Contents:
    """The contents, with the user's parameters where the file is silent."""
    parameters = stated_or_given(path, contents.parameters, given)
    added = {name: value for name, value in parameters.items() if name not in contents.parameters}
    for name, value in added.items():
        try:
            require_physical(**{name: value})
        except UserError as error:
            raise UserError(f"{option_name(name)}: {error}") from None
    return replace(contents, parameters=parameters, given=contents.given.union(added))


def _read(path: Path, array: str | None) -> Contents:
    match kind_of(path):
        case "hdf5":
            with open_hdf5(path) as file:
                known = [one for one in _HDF5_FORMATS if one.recognises(file)]
            return known[0].read(path) if known and not array else arrays.read_hdf5(path, array)
        case "npz":
            return arrays.read_npz(path, array)
        case "npy":
            return arrays.read_npy(path)
        case "bigfile":
            return bigfile.read(path, array)
        case "gadget":
            return gadget_binary.read(path)
    return picola.read(path) if picola.recognises(path) else text.read(path)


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
