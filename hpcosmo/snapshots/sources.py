"""One way in for all that a function on a snapshot accepts: files, simulations and arrays."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.compute.devices import to_host
from hpcosmo.core.agreement import stated_or_given
from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.nbody.simulation import Universe
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents
from hpcosmo.snapshots.gadget_hdf5 import facts_of
from hpcosmo.snapshots.opening import ReadOptions, open_with, with_given
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.snapshot import Snapshot

Source: TypeAlias = str | os.PathLike[str] | Snapshot | Universe | np.ndarray


def as_snapshot(source: Source, box_size: float | None = None, **parameters: float) -> Snapshot:
    """A path, an open snapshot, a simulation or (n, 3) positions in Mpc/h, as a snapshot.

    `box_size` and `parameters` supply what the source does not state, and must agree with what it
    does. Arrays are neither copied nor changed.
    """
    if isinstance(source, str | os.PathLike):
        return open_with(Path(source), ReadOptions(box_size, parameters=parameters))
    if isinstance(source, Universe):
        source = _of_universe(source)
    elif not isinstance(source, Snapshot):
        source = of_arrays(source)
    if box_size is not None:
        require_positive("the box size", box_size)
    stated_box = {"box_size": source.box_size} if source.box_size else {}
    box = stated_or_given(source.path, stated_box, {"box_size": box_size})
    contents = with_given(source.path, source.contents, parameters)
    return replace(source, contents=contents, box_size=box.get("box_size"))


def of_arrays(
    positions: ArrayLike, velocities: ArrayLike | None = None, name: str = "the positions"
) -> ParticleSnapshot:
    """Particles in memory, in Mpc/h and peculiar km/s. `name` stands for them in messages."""
    rows = _numbers(name, positions)
    if rows.ndim != 2 or rows.shape[1] != 3 or not len(rows):
        raise UserError(f"{name}: have shape {rows.shape}; give (n, 3) positions, or a file's path")
    block = Block(Path(name), DARK_MATTER, len(rows), rows.__getitem__)
    if velocities is not None:
        speeds = _numbers("the velocities", velocities)
        if speeds.shape != rows.shape:
            raise UserError(f"the velocities: have shape {speeds.shape}, not {rows.shape}")
        block = replace(block, velocities=speeds.__getitem__)
    contents = Contents("memory", [], [block], length_unit=1.0)
    return ParticleSnapshot(Path(name), contents, None, [block], 1.0)


def _of_universe(universe: Universe) -> ParticleSnapshot:
    bare = of_arrays(to_host(universe.positions), to_host(universe.velocities), "the simulation")
    contents = replace(bare.contents, box_size=universe.box_size, parameters=facts_of(universe))
    return replace(bare, contents=contents, box_size=universe.box_size)


def _numbers(name: str, values: ArrayLike) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise UserError(
            f"{name}: must be real numbers, not {type(values).__name__} of {array.dtype}"
        )
    return array
