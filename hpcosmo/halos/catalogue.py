"""Files of halos with their members."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from hpcosmo.core.errors import UserError, require_positive
from hpcosmo.core.files import check_stamp, replacing, stamp
from hpcosmo.cosmology.growth import CRITICAL_DENSITY
from hpcosmo.cosmology.parameters import require_physical
from hpcosmo.halos.friends_of_friends import Halos, find_halos
from hpcosmo.parallel.resources import require_memory
from hpcosmo.snapshots.hdf5 import attributes, open_hdf5
from hpcosmo.snapshots.locating import kind_of
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.snapshot import Snapshot, reading

FORMAT_VERSION = 1

_ARRAYS = ("mass", "halo_index", "pos", "vel")
_BYTES_PER_PARTICLE = 160


@dataclass(frozen=True)
class Catalogue:
    mass: np.ndarray  # of each halo, in M☉/h
    halo_index: np.ndarray  # of each member
    pos: np.ndarray  # likewise, in comoving Mpc/h
    vel: np.ndarray  # and in peculiar km/s
    box_size: float
    redshift: float = 0.0
    omega_m: float = 0.3


def write_halos(
    snapshot: Snapshot, output: Path, omega_m: float | None, linking_length: float, least: int
) -> Halos:
    """A snapshot without velocities gives NaN for those and for the dispersions."""
    path, box_size = snapshot.path, snapshot.require_readable()
    if not isinstance(snapshot, ParticleSnapshot) or snapshot.contents.only_groups:
        raise UserError(
            f"{path}: holds a grid or only halos, and finding halos needs all particles"
        )
    if output.exists() and not _is_catalogue(output):
        raise UserError(
            f"{output}: holds no halos, and would be overwritten; choose another output"
        )
    if omega_m and not np.isclose(snapshot.omega_m or omega_m, omega_m, rtol=1e-3):
        raise UserError(
            f"{path}: its header has omega_m = {snapshot.omega_m:g}; leave out --omega-m"
        )
    if not (omega_m := snapshot.omega_m or omega_m):
        raise UserError(f"{path}: does not state omega_m, which sets the masses; give --omega-m")
    require_physical(omega_m=omega_m)
    require_memory("finding halos", _BYTES_PER_PARTICLE * snapshot.particles)
    positions, redshift = snapshot.positions, snapshot.redshift or 0.0
    moving = all(block.velocities for block in snapshot.blocks)
    velocities = snapshot.velocities if moving else np.full_like(positions, np.nan)
    mean_mass = 1e10 * CRITICAL_DENSITY * omega_m * box_size**3 / len(positions)
    masses = mean_mass * snapshot.relative_masses
    halos = find_halos(positions, velocities, masses, box_size, redshift, linking_length, least)
    with replacing(output) as draft, h5py.File(draft, "w", locking=False) as file:
        file.attrs.update(stamp(FORMAT_VERSION), box_size=box_size, redshift=redshift)
        file.attrs.update(omega_m=omega_m, linking_length=linking_length, least_members=least)
        file.update(vars(halos), pos=positions[halos.members], vel=velocities[halos.members])
    return halos


def _is_catalogue(path: Path) -> bool:
    if kind_of(path) != "hdf5":
        return False
    with open_hdf5(path) as file:
        return "linking_length" in file.attrs


def read_catalogue(path: Path, box_size: float | None) -> Catalogue:
    """From `write_halos`, or any HDF5 or .npz file with the four arrays of `Catalogue`."""
    with reading(path):
        kind = kind_of(path)
        if kind not in ("hdf5", "npz"):
            raise UserError(f"{path}: is no halo catalogue; make one with 'hpcosmo halos'")
        with open_hdf5(path) if kind == "hdf5" else np.load(path) as file:
            if missing := [name for name in _ARRAYS if name not in file]:
                raise UserError(f"{path}: lacks {', '.join(missing)}; make it with 'hpcosmo halos'")
            mass, index, pos, vel = (np.asarray(file[name]) for name in _ARRAYS)
            header = attributes(file, "/") if kind == "hdf5" else {}
    check_stamp(path, stamp(FORMAT_VERSION) | header, FORMAT_VERSION)
    shapes_agree = mass.ndim == index.ndim == 1 and pos.shape == vel.shape == (len(index), 3)
    if (
        not shapes_agree
        or index.dtype.kind not in "iu"
        or np.any((index < 0) | (index >= len(mass)))
    ):
        raise UserError(f"{path}: needs a pos, a vel and a halo_index into mass for each member")
    if not (np.isfinite(pos).all() and np.isfinite(vel).all() and np.all(mass > 0)):
        raise UserError(f"{path}: lacks finite positions and velocities, or positive masses")
    known = {
        name: float(header[name]) for name in ("box_size", "redshift", "omega_m") if name in header
    }
    if not known.setdefault("box_size", box_size or 0.0):
        raise UserError(f"{path}: does not state its box size; give --box-size in Mpc/h")
    require_positive("the box size", known["box_size"])
    return Catalogue(mass, index.astype(np.int64), pos, vel, **known)
