"""Users' tables of cluster galaxies, in rest-frame km/s and comoving Mpc/h."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import quad

from hpcosmo.core.agreement import stated_or_given
from hpcosmo.core.errors import UserError
from hpcosmo.core.table_notes import named_numbers
from hpcosmo.core.text_table import Layout, Row, read_table
from hpcosmo.cosmology.parameters import require_physical
from hpcosmo.halos.clusters.columns import SPEED_OF_LIGHT, MemberColumns, member_columns
from hpcosmo.halos.clusters.observing import hubble_rate
from hpcosmo.snapshots.labels.names import standard_name, standard_parameters

Members: TypeAlias = dict[str, tuple[np.ndarray, np.ndarray | None]]  # velocities, and any radii
VelocityFrame: TypeAlias = Literal["rest", "observed"]
RadiusFrame: TypeAlias = Literal["comoving", "physical"]

_NEARBY = 0.05  # below this redshift, mistaking cz for a rest-frame velocity costs under 0.07 dex
_LEAST_REDSHIFT = 0.002  # velocities with a smaller median are about the cluster's own
_SAME_CLUSTER = 0.01  # in redshift


@dataclass(frozen=True)
class Conventions:
    """What the user says of a table, for where it is silent."""

    length_unit: str | None = None
    velocity_unit: str | None = None
    velocities: VelocityFrame | None = None
    radii: RadiusFrame | None = None
    parameters: Mapping[str, float] = field(default_factory=dict)  # h, redshift, omega_m, …


def read_members(path: Path, given: Conventions) -> Members:
    """By cluster, whose name may be in any letter case."""
    require_physical(**given.parameters)
    layout, rows = read_table(path)
    columns = member_columns(layout, given.length_unit, given.velocity_unit)
    facts = stated_or_given(path, _commented_facts(layout, columns), given.parameters)
    radius_frame = _frame(path, "--radii", columns.radius_frame, given.radii)
    velocity_frame = _frame(path, "--velocities", columns.velocity_frame, given.velocities)

    velocities = layout.finite_numbers(rows, [columns.velocity])[:, 0] * columns.km_per_s
    if np.ptp(velocities) < 10 or np.ptp(velocities) > 10 * SPEED_OF_LIGHT:
        raise UserError(
            f"{path}: its {layout.names[columns.velocity]} is not in km/s; put its unit in the "
            "heading, or head redshifts 'z'"
        )
    radii, redshifts = (
        None if column is None else layout.finite_numbers(rows, [column])[:, 0]
        for column in (columns.radius, columns.redshift)
    )
    if radii is not None and radii.min() < 0:
        raise UserError(f"{path}: has negative radii; give each galaxy's distance from the centre")

    members: Members = {}
    for name, own in _rows_by_cluster(path, rows, columns.cluster).items():
        source = f"{path}, cluster {name}"
        redshift = _redshift(source, None if redshifts is None else redshifts[own], facts)
        at_rest, redshift = _in_rest_frame(source, velocities[own], velocity_frame, redshift)
        if radii is None:
            members[name] = at_rest, None
        else:
            unit = _comoving_unit(source, columns, radius_frame, redshift, facts)
            members[name] = at_rest, radii[own] * unit
    return members


def members_of_arrays(clusters: Mapping[str, ArrayLike]) -> Members:
    """Each cluster has (n,) velocities, or (n, 2) velocities and radii."""
    members: Members = {}
    for name, galaxies in clusters.items():
        table = np.array(galaxies, float, ndmin=1)
        if table.shape[1:] not in ((), (2,)) or not np.isfinite(table).all():
            raise UserError(f"cluster {name}: needs (n,) velocities, or (n, 2) with radii; no NaN")
        members[str(name)] = (table, None) if table.ndim == 1 else (table[:, 0], table[:, 1])
    if len({radii is None for _, radii in members.values()}) > 1:
        raise UserError("give radii for all the clusters, or for none")
    return members


def _commented_facts(layout: Layout, columns: MemberColumns) -> dict[str, float]:
    """A comment such as '# h = 0.7', or '# z = 0.3' above a single cluster."""
    names = {"h", "omega_m", *(["redshift"] if columns.cluster is None else [])}
    numbers = named_numbers("".join(layout.preamble))
    known = {name: value for name, value in numbers if standard_name(name) in names}
    return standard_parameters(layout.path, known)


def _frame(path: Path, option: str, stated: str | None, given: str | None) -> str | None:
    if stated and given and stated != given:
        raise UserError(f"{path}: says that its {option[2:]} are {stated}; leave out {option}")
    return stated or given


def _rows_by_cluster(path: Path, rows: list[Row], column: int | None) -> dict[str, list[int]]:
    groups: dict[str, tuple[str, list[int]]] = {}
    for number, row in enumerate(rows):
        name = path.stem if column is None else row.cells[column]
        if not name:
            raise UserError(f"{path}, line {row.line}: names no cluster; fill in every row")
        groups.setdefault(normalize("NFKC", name).casefold(), (name, []))[1].append(number)
    return dict(groups.values())


def _redshift(source: str, listed: np.ndarray | None, facts: Mapping[str, float]) -> float | None:
    """The cluster's: the median of those in its rows, or else the one for the whole table."""
    if listed is None:
        return facts.get("redshift")
    median = float(np.median(listed))
    if not -_LEAST_REDSHIFT < median < 5:
        raise UserError(f"{source}: has z = {median:g}; rename that column if it is no redshift")
    if abs(median - facts.get("redshift", median)) > _SAME_CLUSTER:
        raise UserError(f"{source}: is at redshift {median:.3g}; leave out --redshift")
    return median


def _in_rest_frame(
    source: str, velocities: np.ndarray, frame: str | None, redshift: float | None
) -> tuple[np.ndarray, float | None]:
    """v = (cz − c z_cluster) / (1 + z_cluster), and the cluster's redshift if anything tells it."""
    median = float(np.median(velocities))
    receding = median / SPEED_OF_LIGHT
    if not frame and redshift and abs(receding - redshift) < min(_SAME_CLUSTER, redshift / 2):
        frame = "observed"
    if not frame and abs(receding) > _NEARBY:
        raise UserError(
            f"{source}: its velocities lie about {median:.0f} km/s; head them 'cz' or give "
            "--velocities observed if that is what they are, and otherwise --velocities rest"
        )
    if frame != "observed":
        return velocities, redshift
    if receding > _LEAST_REDSHIFT:
        if redshift is not None and abs(receding - redshift) > _SAME_CLUSTER:
            raise UserError(f"{source}: its cz is at redshift {receding:.3g}, not {redshift:.3g}")
        redshift = receding
    return (velocities - median) / (1 + (redshift or 0.0)), redshift


def _comoving_unit(
    source: str,
    columns: MemberColumns,
    frame: str | None,
    redshift: float | None,
    facts: Mapping[str, float],
) -> float:
    """The unit of a cluster's radii, in comoving Mpc/h."""
    if not columns.radians and frame != "physical":
        return columns.length.in_mpc_per_h(source, facts.get("h"))
    if redshift is None or (columns.radians and redshift <= 0):
        kind = "angles" if columns.radians else "physical"
        raise UserError(f"{source}: its radii are {kind}; give --redshift, or a column 'z'")
    if columns.radians:
        distance, _ = quad(lambda z: SPEED_OF_LIGHT / hubble_rate(source, facts, z), 0, redshift)
        return columns.radians * distance
    return columns.length.in_mpc_per_h(source, facts.get("h")) * (1 + redshift)
