"""Evolving one snapshot's particles, and finding their halos."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.halos.friends_of_friends import Halos
from hpcosmo.pipeline.evolve import evolve_snapshot
from hpcosmo.pipeline.halos import HaloSettings, halos_of
from hpcosmo.snapshots.opening import open_snapshot
from hpcosmo.snapshots.snapshot import Snapshot
from hpcosmo.snapshots.sources import Source, as_particles


def evolve(
    source: Source,
    box_size: float | None = None,
    velocities: ArrayLike | None = None,
    masses: ArrayLike | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    redshift: float | Sequence[float] | None = None,
    age: float | Sequence[float] | None = None,
    initial_redshift: float | None = None,
    steps: int | None = None,
    mesh: int | None = None,
    softening: float | None = None,
    **parameters: float,
) -> list[Snapshot]:
    """Evolve particles of every type with P³M; give a `Snapshot` for each output, earliest first.

    - `source`: a path, an open snapshot, a simulation, or (n, 3) positions in Mpc/h
    - `box_size`: in Mpc/h, if the source does not state it
    - `velocities`, `masses`: for bare positions, in peculiar km/s and in any one unit
    - `output`: a Gadget HDF5 file to write, numbered if there are several; without it the
      snapshots stay in memory
    - `redshift`, or else `age` in Gyr since the Big Bang: of one output or several; by default
      redshift 0
    - `initial_redshift`: the source's, if it does not state it
    - `steps`, `mesh`, `softening`: 200 steps, force cells per side, and Plummer-equivalent Mpc/h
    - `parameters`: `omega_m`, and if needed `h`, `w_0`, `w_a` and `m_nu`, where the source does
      not state them
    """
    if isinstance(source, str | os.PathLike):  # which need not hold any dark matter of type 1
        source = open_snapshot(source, types=None)
    snapshot = as_particles(source, box_size, velocities, masses, parameters)
    choices = {
        "redshifts": None if redshift is None else np.ravel(redshift).tolist(),
        "ages": None if age is None else np.ravel(age).tolist(),
        "steps": steps,
        "mesh": mesh,
        "softening": softening,
    }
    chosen = {name: value for name, value in choices.items() if value is not None}
    return evolve_snapshot(snapshot, initial_redshift, chosen, Path(output) if output else None)


def find_halos(
    source: Source,
    box_size: float | None = None,
    velocities: ArrayLike | None = None,
    masses: ArrayLike | None = None,
    *,
    linking_length: float = 0.2,
    least_members: int = 20,
    output: str | os.PathLike[str] | None = None,
    **parameters: float,
) -> Halos:
    """Find friends-of-friends halos in a periodic box; give `Halos`.

    - `source`: a path, an open snapshot, a simulation, or (n, 3) positions in Mpc/h
    - `box_size`: in Mpc/h, if the source does not state it
    - `velocities`, `masses`: for bare positions, in peculiar km/s and in M☉/h (one, or one each)
    - `linking_length`: over the particles' mean spacing
    - `least_members`: of a halo
    - `output`: an HDF5 catalogue to write
    - `parameters`: `redshift`, `omega_m` and the like, if the source does not state them

    Particles without masses share the matter that `omega_m` gives the box. If nothing gives that
    either, each weighs 1, so that a halo's mass is its number of members.
    """
    choices = {"linking_length": linking_length, "least_members": least_members}
    settings = HaloSettings.checked(choices, "find_halos")
    snapshot = as_particles(source, box_size, velocities, masses, parameters)
    return halos_of(snapshot, settings, Path(output) if output else None)
