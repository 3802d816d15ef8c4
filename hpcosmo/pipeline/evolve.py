"""Evolving a user's initial conditions with P³M."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.parameters import require_physical
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.nbody.simulation import evolve_particles
from hpcosmo.parallel.resources import require_disk, require_memory
from hpcosmo.pipeline import cost
from hpcosmo.snapshots.gadget_hdf5 import Species, write_species
from hpcosmo.snapshots.opening import ReadOptions, open_with
from hpcosmo.snapshots.particles import ParticleSnapshot


def evolve_file(
    path: Path, options: ReadOptions, output: Path, given: dict[str, float], choices: dict[str, Any]
) -> Iterator[Path]:
    """Write a snapshot for each output, and yield its path. Every particle type takes part.

    `given` holds what the header lacks, and `choices` are fields of `SimulationSettings`.
    """
    snapshot = _open_all_types(path, options)
    box_size, count = snapshot.require_readable(), snapshot.particles
    parameters = _parameters(snapshot, given)
    if choices.get("ages") and "h" not in parameters:
        raise UserError(f"{path}: does not state h, which ages need; give --h")
    start = {"box_size": box_size, "initial_redshift": parameters["redshift"], "solver": "p3m"}
    side = max(6, 2 * round(count ** (1 / 3) / 2))
    settings = SimulationSettings.checked(start | {"particles": side} | choices, path)
    cosmology = Cosmology.from_stated(path, parameters, sigma_8=1.0)
    redshifts = settings.output_redshifts(cosmology)
    paths = [output.with_stem(f"{output.stem}_{n:03d}") for n in range(len(redshifts))]
    paths = paths if len(paths) > 1 else [output]
    for one in paths:
        if one.exists():
            raise UserError(f"{one}: exists already; delete it, or choose another output")
    require_memory("the simulation", settings.peak_bytes + 48 * count)
    require_disk((output, len(paths) * count * cost.SNAPSHOT_BYTES))

    positions, masses = snapshot.positions, snapshot.relative_masses
    kinds = np.concatenate(
        [np.full(one.count, one.particle_type, np.uint8) for one in snapshot.blocks]
    )
    states = evolve_particles(
        settings, cosmology, redshifts, positions, snapshot.velocities, masses
    )
    for target, redshift, state in zip(paths, redshifts, states, strict=True):
        species = {
            kind: Species(*(array[kinds == kind] for array in (*state, masses)))
            for kind in np.unique(kinds).tolist()
        }
        record = {"evolved": path.name, "simulation": settings.as_dict()}
        write_species(target, species, box_size, parameters | {"redshift": redshift}, record)
        yield target


def _open_all_types(path: Path, options: ReadOptions) -> ParticleSnapshot:
    snapshot = open_with(path, replace(options, types=None))
    if not isinstance(snapshot, ParticleSnapshot) or snapshot.contents.only_groups:
        raise UserError(
            f"{path}: holds a grid or only halos, and initial conditions need all particles"
        )
    return snapshot


def _parameters(snapshot: ParticleSnapshot, given: dict[str, float]) -> dict[str, float]:
    stated = snapshot.contents.parameters
    for name, value in given.items():
        if not np.isclose(stated.get(name, value), value, rtol=1e-3):
            option = "--" + name.replace("_", "-")
            raise UserError(
                f"{snapshot.path}: its header has {name} = {stated[name]:g}; leave out {option}"
            )
    parameters = given | stated
    if "omega_m" not in parameters:
        raise UserError(f"{snapshot.path}: does not state omega_m; give --omega-m")
    if not parameters.get("redshift"):
        raise UserError(f"{snapshot.path}: does not state a redshift above 0 to start from")
    require_physical(omega_m=parameters["omega_m"], h=parameters.get("h"))
    return parameters
