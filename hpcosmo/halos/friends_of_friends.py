"""Friends-of-friends halos in a periodic box, and their properties."""

from dataclasses import dataclass

import numpy as np

from hpcosmo.compute.kernels import inline, kernel
from hpcosmo.compute.sorting import group_by_key
from hpcosmo.compute.threads import for_each, thread_count
from hpcosmo.nbody.p3m.cells import CellList, neighbours

_GRAVITY = 4.30092e-9  # (km/s)² Mpc / M☉
_CORE_PARTICLES = 10  # fewer give neither a centre nor a circular velocity


@dataclass(frozen=True)
class Halos:
    """Friends-of-friends halos, by falling mass.

    - `masses`: in M☉/h; or the numbers of members, if nothing gave the particles a mass
    - `positions`: (n, 3), the centres of the densest parts, in comoving Mpc/h
    - `velocities`, `dispersions`: the members' mean (n, 3) and one-dimensional dispersion, in
      peculiar km/s; NaN without velocities
    - `v_max`: the largest circular velocity in km/s; NaN without masses or a redshift
    - `half_mass_radii`: in comoving Mpc/h
    - `members`: indices of the particles, halo after halo
    - `halo_index`: the halo of each of those members
    - `linking_distance`: the linking length in comoving Mpc/h
    """

    masses: np.ndarray
    positions: np.ndarray
    velocities: np.ndarray
    dispersions: np.ndarray
    v_max: np.ndarray
    half_mass_radii: np.ndarray
    members: np.ndarray
    halo_index: np.ndarray
    linking_distance: float

    def __len__(self) -> int:
        return len(self.masses)


def group_particles(positions: np.ndarray, box_size: float, linking_length: float) -> np.ndarray:
    """For each particle, the index of one particle that stands for its group."""
    cells = CellList(len(positions), box_size, linking_length)
    inside = positions % box_size
    cells.fill(inside)
    # In the positions' own precision, which the cell list's float32 may lack.
    points = inside[cells.order].astype(float) / linking_length
    parents = np.arange(len(points))
    _link(parents, points, cells.starts, cells.columns, cells.side)
    groups = np.empty_like(parents)
    groups[cells.order] = cells.order[parents]
    return groups


def link_halos(
    positions: np.ndarray,
    velocities: np.ndarray,
    masses: np.ndarray,
    box_size: float,
    linking_distance: float,
    least_members: int,
    redshift: float,
) -> Halos:
    """In Mpc/h, km/s and M☉/h. The redshift makes the radii in v_max = √(G M / r) physical."""
    groups = group_particles(positions, box_size, linking_distance)
    totals = np.bincount(groups, masses)
    kept = np.flatnonzero(np.bincount(groups) >= least_members)
    kept = kept[np.argsort(-totals[kept], kind="stable")]
    # Each group's place among the halos; all smaller groups share one more, which is dropped.
    ranks = np.full(len(totals), len(kept))
    ranks[kept] = np.arange(len(kept))
    starts, order = np.empty(len(kept) + 2, np.int64), np.empty(len(groups), np.int64)
    group_by_key(starts, order, ranks[groups])
    members = order[: starts[-2]]

    table, threads = np.empty((len(kept), 9)), thread_count()
    x, v, m = (np.asarray(array[members], float) for array in (positions, velocities, masses))
    for_each(lambda first: _measure(first, threads, table, starts, x, v, m, box_size), threads)
    return Halos(
        masses=totals[kept],
        positions=table[:, :3] % box_size,
        velocities=table[:, 3:6],
        dispersions=table[:, 6],
        v_max=np.sqrt(_GRAVITY * (1 + redshift) * table[:, 7]),
        half_mass_radii=table[:, 8],
        members=members,
        halo_index=ranks[groups[members]],
        linking_distance=linking_distance,
    )


@inline
def _root(parents: np.ndarray, entry: int) -> int:
    while parents[entry] != entry:
        parents[entry] = parents[parents[entry]]
        entry = parents[entry]
    return entry


@kernel
def _link(
    parents: np.ndarray, points: np.ndarray, starts: np.ndarray, columns: int, side: float
) -> None:
    """Union-find over all pairs within a distance of 1. Leaves each entry pointing at its root."""
    layers, width = (len(starts) - 1) // columns**2, side / columns
    for column in range(columns**2):
        for entry in range(starts[column * layers], starts[(column + 1) * layers]):
            x, y, z = points[entry]
            across = x - column // columns * width, y - column % columns * width
            root = _root(parents, entry)
            for which in range(27):
                steps = which // 9 - 1, which // 3 % 3 - 1, which % 3 - 1
                if not (_near(across[0], width, steps[0]) and _near(across[1], width, steps[1])):
                    continue
                if not _near(z, side, steps[2]):
                    continue
                start, stop, shift = neighbours(starts, columns, side, column, z, z, which)
                here = x - shift[0], y - shift[1], z - shift[2]
                for other in range(start, min(stop, entry)):
                    if parents[other] == root:
                        continue
                    dx, dy = points[other, 0] - here[0], points[other, 1] - here[1]
                    if dx * dx + dy * dy + (points[other, 2] - here[2]) ** 2 <= 1:
                        theirs = _root(parents, other)
                        parents[max(root, theirs)] = min(root, theirs)
                        root = min(root, theirs)
    for entry in range(len(parents)):
        parents[entry] = _root(parents, entry)


@inline
def _near(place: float, width: float, step: int) -> bool:
    """Whether a place in a cell is within reach of the cell that many steps on."""
    return step == 0 or (place <= 1.001 if step < 0 else place >= width - 1.001)


@kernel
def _measure(
    first: int,
    stride: int,
    table: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    velocities: np.ndarray,
    masses: np.ndarray,
    box_size: float,
) -> None:
    """Fill every `stride`-th row of `table`, from `first` on.

    A row holds a halo's centre, velocity, dispersion, largest M(<r) / r, and half-mass radius.
    """
    for halo in range(first, len(table), stride):
        own = slice(starts[halo], starts[halo + 1])
        mass, origin = masses[own], positions[starts[halo]]
        places = (positions[own] - origin + box_size / 2) % box_size - box_size / 2
        core = np.arange(len(mass))
        while True:  # a sphere shrinks about its own centre of mass
            centre = mass[core] @ places[core] / mass[core].sum()
            if 3 * len(core) // 4 < _CORE_PARTICLES:
                break
            nearest = np.argsort(((places[core] - centre) ** 2).sum(axis=1))
            core = core[nearest[: 3 * len(core) // 4]]
        radii = np.sqrt(((places - centre) ** 2).sum(axis=1))
        outwards = np.argsort(radii)
        radii, inside = radii[outwards], np.cumsum(mass[outwards])
        bulk = mass @ velocities[own] / inside[-1]
        variance = mass @ ((velocities[own] - bulk) ** 2).sum(axis=1) / inside[-1]
        table[halo, :3] = origin + centre
        table[halo, 3:6] = bulk
        table[halo, 6] = (variance / 3) ** 0.5
        table[halo, 7] = (inside / radii)[min(_CORE_PARTICLES, len(mass)) - 1 :].max()
        table[halo, 8] = radii[np.searchsorted(inside, inside[-1] / 2)]
