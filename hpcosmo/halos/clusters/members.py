"""Users' tables of cluster galaxies."""

import re
from pathlib import Path
from unicodedata import normalize

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.text_table import Layout, read_table
from hpcosmo.snapshots.units import named_unit

_CLUSTER = "cluster clusterid clustername cid clid halo haloid haloindex group groupid host hostid"
_VELOCITY = "vlos losvelocity velocity vel v vpec vz dv deltav vr vrad rv cz"
_RADIUS = "dproj rproj projectedradius radius rp r"
_SPEED_OF_LIGHT = 3e5

Members = dict[str, tuple[np.ndarray, np.ndarray | None]]


def read_members(path: Path, length_unit: str | None, h: float | None) -> Members:
    """By cluster, in any letter case: velocities in km/s, and any radii in Mpc/h."""
    layout, rows = read_table(path)
    cluster, velocity, radius = (
        layout.find_column(x.split()) for x in (_CLUSTER, _VELOCITY, _RADIUS)
    )
    if velocity is None or (cluster is None and layout.width > 1 + (radius is not None)):
        raise UserError(
            f"{path}: needs a line of headings with 'cluster' and 'velocity' in km/s, and "
            f"'radius' if known; it has {', '.join(filter(None, layout.names)) or 'none'}"
        )
    values = layout.finite_numbers(rows, [velocity] if radius is None else [velocity, radius])
    if np.abs(values[:, 0]).max() > _SPEED_OF_LIGHT or np.ptp(values[:, 0]) < 10:
        raise UserError(f"{path}: its {layout.names[velocity]} is not in km/s; convert it")
    if radius is not None:
        if values[:, 1].min() < 0:
            raise UserError(
                f"{path}: its {layout.names[radius]} has negative values, so is no radius"
            )
        values[:, 1] *= _radius_unit(layout, radius, length_unit, h)
    groups: dict[str, tuple[str, list[int]]] = {}
    for number, row in enumerate(rows):
        name = path.stem if cluster is None else row.cells[cluster]
        if not name:
            raise UserError(f"{path}, line {row.line}: names no cluster; fill in every row")
        groups.setdefault(normalize("NFKC", name).casefold(), (name, []))[1].append(number)
    return {
        name: (values[own, 0], None if radius is None else values[own, 1])
        for name, own in groups.values()
    }


def _radius_unit(layout: Layout, column: int, given: str | None, h: float | None) -> float:
    stated = re.search(r"[\[(]\s*(.+?)\s*[\])]", layout.names[column])
    name = given or (stated[1] if stated else "Mpc/h")
    if h is None and name.lower() in ("mpc", "kpc"):
        raise UserError(f"{layout.path}: its radii are in {name}; give --h")
    return named_unit(layout.path, name, h)
