"""From a path to a snapshot: its format, its particle types and its scale."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.snapshots import arrays, gadget_hdf5
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents
from hpcosmo.snapshots.snapshot import Snapshot, reading
from hpcosmo.snapshots.units import named_unit, unit_from_density


def open_snapshot(
    path: str | os.PathLike[str],
    box_size: float | None = None,
    length_unit: str | None = None,
    types: Sequence[int] = (DARK_MATTER,),
) -> Snapshot:
    """Read a snapshot's headers; its particles stay on disk until asked for.

    `box_size` (Mpc/h) and `length_unit` ("Mpc/h", "kpc/h", "Mpc" or "kpc") supply what the file
    does not state. `types` are Gadget's particle types.
    """
    path = Path(path)
    with reading(path):
        contents = _read(path)
        blocks = _select(path, contents, types)
        return Snapshot(path, contents, blocks, *_scale(path, contents, box_size, length_unit))


def _read(path: Path) -> Contents:
    if not path.exists():
        raise UserError(f"{path}: no such file")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"\x93NUMPY"):
        return arrays.read_npy(path)
    if start.startswith(b"\x89HDF"):
        return gadget_hdf5.read(path)
    raise UserError(f"{path}: is neither Gadget HDF5 nor .npy")


def _select(path: Path, contents: Contents, types: Sequence[int]) -> list[Block]:
    present = sorted({block.particle_type for block in contents.blocks if block.count})
    if not present:
        raise UserError(f"{path}: holds no particles")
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
    if box_size is not None:
        require_positive("the box size", box_size)
    if unit_name:
        unit: float | None = named_unit(path, unit_name, contents.parameters.get("h"))
    else:
        unit = contents.length_unit or unit_from_density(contents)
    if contents.box_size is None:
        return box_size, unit
    if unit is None:
        return box_size, box_size and box_size / contents.box_size
    stated_box = float(f"{contents.box_size * unit:.12g}")
    if box_size is not None and not math.isclose(box_size, stated_box, rel_tol=1e-3):
        raise UserError(
            f"{path}: its box is {stated_box:g} Mpc/h, not {box_size:g}; leave out --box-size, "
            "or correct the file's unit with --length-unit"
        )
    return stated_box, unit
