"""Dynamical masses of galaxy clusters, and the number of galaxies in a halo."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from hpcosmo.api.ranks import ranks_of
from hpcosmo.core.errors import UserError, require_choice
from hpcosmo.halos.catalogue import Catalogue, read_catalogue, require_sound
from hpcosmo.halos.clusters.masses import (
    MassModel,
    load_mass_model,
    require_replaceable,
    train_mass_model,
)
from hpcosmo.halos.clusters.members import (
    Conventions,
    RadiusFrame,
    VelocityFrame,
    members_of_arrays,
    read_members,
)
from hpcosmo.halos.clusters.observing import Survey
from hpcosmo.halos.clusters.weighing import ClusterMass, weigh_members
from hpcosmo.halos.friends_of_friends import Halos
from hpcosmo.halos.occupation import HaloTable, Occupation, fit_occupation
from hpcosmo.parallel.world import on_root
from hpcosmo.snapshots.sources import Source, as_particles

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def halo_members(
    halos: Halos,
    source: Source,
    box_size: float | None = None,
    velocities: ArrayLike | None = None,
    **parameters: float,
) -> Catalogue:
    """Join `find_halos`' result with its particles, as a `Catalogue` for `train_cluster_masses`.

    `source`, `box_size` (Mpc/h), `velocities` (peculiar km/s) and `parameters` are those that
    `find_halos` was given.
    """
    snapshot = as_particles(source, box_size, velocities, None, parameters)
    return Catalogue(
        mass=halos.masses,
        halo_index=halos.halo_index,
        pos=snapshot.positions[halos.members],
        vel=snapshot.velocities[halos.members],
        box_size=snapshot.require_readable(),
        parameters=dict(snapshot.contents.parameters),
    )


def train_cluster_masses(
    catalogues: Sequence[str | os.PathLike[str] | Catalogue],
    output: str | os.PathLike[str] | None = None,
    *,
    interlopers: bool = True,
    aperture: float | None = None,
    velocity_cut: float | None = None,
    least_mass: float | None = None,
    mass_per_galaxy: float | None = None,
    box_size: float | None = None,
    comm: Intracomm | None = None,
    **parameters: float,
) -> MassModel:
    """Learn cluster masses from mock observations of halos, as `hpcosmo clusters train` does.

    - `catalogues`: a list of files from `hpcosmo halos`, or of `Catalogue`s
    - `output`: an .npz file for the model. Only a model of the same catalogues is replaced
    - `interlopers`: whether a view has all the galaxies in a cylinder, or only true members
    - `aperture`, `velocity_cut`: the cylinder's radius and half length; 1.6 Mpc/h and 2500 km/s
    - `least_mass`, `mass_per_galaxy`: in M☉/h; 7e13 and 1.5e12
    - `box_size`, `parameters`: Mpc/h, `redshift`, `omega_m`…, for files that do not state them
    - `comm`: ranks that share the divergences

    The result is a `MassModel`, whose `scatter` has the errors on held-out halos.
    """
    choices = {
        "interlopers": interlopers,
        "aperture": aperture,
        "velocity_cut": velocity_cut,
        "least_mass": least_mass,
        "mass_per_galaxy": mass_per_galaxy,
    }
    chosen = {name: value for name, value in choices.items() if value is not None}
    survey = Survey.checked(chosen, "clusters train")
    if isinstance(catalogues, str | os.PathLike | Catalogue):
        raise UserError("give the catalogues as a list")
    read = [
        require_sound("the catalogue", one)
        if isinstance(one, Catalogue)
        else read_catalogue(Path(one), box_size, **parameters)
        for one in catalogues
    ]
    if output is not None:
        require_replaceable(Path(output), read)
    model = train_mass_model(read, survey, comm)
    if output is not None and Path(output) != Path(os.devnull):
        on_root(ranks_of(comm), lambda: model.save(output))
    return model


def weigh_clusters(
    model: str | os.PathLike[str] | MassModel,
    galaxies: str | os.PathLike[str] | Mapping[str, ArrayLike],
    *,
    length_unit: str | None = None,
    velocity_unit: str | None = None,
    velocities: VelocityFrame | None = None,
    radii: RadiusFrame | None = None,
    **parameters: float,
) -> list[ClusterMass]:
    """Estimate clusters' masses, as `hpcosmo clusters predict` does; the most anomalous is first.

    - `model`: from `train_cluster_masses`, or its file
    - `galaxies`: a text table; or by cluster name, (n,) rest-frame velocities in km/s, or (n, 2)
      of those and projected radii in comoving Mpc/h

    The rest say what a table does not:

    - `length_unit`: "Mpc/h" (the default), "kpc/h", "Mpc", "kpc", "arcsec", "arcmin" or "deg"
    - `velocity_unit`: "km/s" (the default) or "m/s"
    - `velocities`: "rest" for the cluster's frame, or "observed" for cz
    - `radii`: "comoving" (the default) or "physical"
    - `parameters`: `h` for Mpc and kpc; `redshift` for physical radii and angles; `omega_m` (0.3),
      `w_0` and `w_a` for angles
    """
    if not isinstance(model, MassModel):
        model = load_mass_model(Path(model))
    require_choice("velocity frame", velocities or "rest", ("rest", "observed"))
    require_choice("kind of radius", radii or "comoving", ("comoving", "physical"))
    given = Conventions(length_unit, velocity_unit, velocities, radii, parameters)
    if isinstance(galaxies, str | os.PathLike):
        return weigh_members(model, read_members(Path(galaxies), given))
    if given != Conventions():
        raise UserError("units and frames are for tables; give arrays in km/s and comoving Mpc/h")
    return weigh_members(model, members_of_arrays(galaxies))


def fit_galaxy_counts(
    halos: HaloTable, target: str | None = None, columns: Sequence[str] = ()
) -> Occupation:
    """Regress the number of galaxies on halo properties, as `hpcosmo clusters galaxies` does.

    - `halos`: a text table with a row for each halo, or a dict of its columns
    - `target`: the column of counts, if it is not `n_gal`
    - `columns`: the properties to use; by default every numeric column but IDs and coordinates

    The result is an `Occupation`, whose `predict` takes other halos in either form.
    """
    return fit_occupation(halos, target, columns)
