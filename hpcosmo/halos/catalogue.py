"""Files of halos with their members."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py
import numpy as np

from hpcosmo.core.agreement import stated_or_given
from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.core.files import check_stamp, replacing, stamp
from hpcosmo.core.progress import log
from hpcosmo.cosmology.parameters import FACTS, require_physical
from hpcosmo.halos.friends_of_friends import Halos
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.locating import kind_of
from hpcosmo.snapshots.snapshot import reading

FORMAT_VERSION = 1

_ARRAYS = ("mass", "halo_index", "pos", "vel")
_FACTS = ("box_size", *FACTS)


@dataclass(frozen=True)
class Catalogue:
    """Halos with their member particles.

    - `mass`: of each halo, in M☉/h
    - `halo_index`, `pos`, `vel`: of each member: its halo, comoving Mpc/h and peculiar km/s
    - `box_size`: in Mpc/h
    - `parameters`: the redshift and cosmology, where known
    """

    mass: np.ndarray
    halo_index: np.ndarray
    pos: np.ndarray
    vel: np.ndarray
    box_size: float
    parameters: dict[str, float] = field(default_factory=dict)

    @property
    def redshift(self) -> float:
        return self.parameters.get("redshift", 0.0)


def write_catalogue(
    path: Path,
    halos: Halos,
    positions: np.ndarray,
    velocities: np.ndarray,
    record: dict[str, float | str],
) -> None:
    """`positions` and `velocities` are those of all particles, and `record` the attributes."""
    with replacing(path) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(stamp(FORMAT_VERSION), **record, linking_distance=halos.linking_distance)
        file.update(
            mass=halos.masses,
            position=halos.positions,
            velocity=halos.velocities,
            dispersion=halos.dispersions,
            v_max=halos.v_max,
            half_mass_radius=halos.half_mass_radii,
            members=halos.members,
            halo_index=halos.halo_index,
            pos=positions[halos.members],
            vel=velocities[halos.members],
        )


def read_catalogue(path: Path, box_size: float | None, **parameters: float) -> Catalogue:
    """From `write_catalogue`, or any HDF5 or .npz file with the four arrays of `Catalogue`.

    `box_size` and `parameters` supply what the file does not state.
    """
    require_physical(**parameters)
    with reading(path):
        kind = kind_of(path)
        if kind not in ("hdf5", "npz"):
            raise UserError(f"{path}: is no halo catalogue; make one with 'hpcosmo halos'")
        with open_hdf5(path) if kind == "hdf5" else np.load(path) as file:
            if missing := [name for name in _ARRAYS if name not in file]:
                raise UserError(f"{path}: lacks {', '.join(missing)}; make it with 'hpcosmo halos'")
            mass, index, pos, vel = (np.asarray(file[name]) for name in _ARRAYS)
            header = {name: np.ravel(file[name])[0] for name in _FACTS if name in file}
            header |= attributes(file, "/") if kind == "hdf5" else {}
        stated = {name: float(header[name]) for name in _FACTS if name in header}
    check_stamp(path, stamp(FORMAT_VERSION) | header, FORMAT_VERSION)
    known = stated_or_given(path, stated, {"box_size": box_size, **parameters})
    if "box_size" not in known:
        raise UserError(f"{path}: does not state its box size; give --box-size in Mpc/h")
    if "redshift" not in known:
        if "made_by" in header:  # 'halos' found none in the snapshot
            raise UserError(f"{path}: does not state its redshift; give --redshift")
        log.warning("%s is taken to be at redshift 0; give --redshift if it is not", path)
    require_positive("the box size", box_size := known.pop("box_size"))
    return require_sound(path, Catalogue(mass, index, pos, vel, box_size, known))


def require_sound(source: object, catalogue: Catalogue) -> Catalogue:
    """The catalogue with its arrays checked."""
    mass, index, pos, vel = (np.asarray(getattr(catalogue, name)) for name in _ARRAYS)
    shapes_agree = mass.ndim == index.ndim == 1 and pos.shape == vel.shape == (len(index), 3)
    if (
        not shapes_agree
        or index.dtype.kind not in "iu"
        or np.any((index < 0) | (index >= len(mass)))
    ):
        raise UserError(f"{source}: needs a pos, a vel and a halo_index into mass for each member")
    if not (np.isfinite(pos).all() and np.isfinite(vel).all() and np.all(mass > 0)):
        raise UserError(f"{source}: lacks finite positions and velocities, or positive masses")
    return replace(catalogue, mass=mass, halo_index=index.astype(np.int64), pos=pos, vel=vel)
