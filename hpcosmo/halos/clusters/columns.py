"""Which columns of a table of cluster galaxies hold what, in which unit and frame."""

import re
from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.table_notes import (
    MPC_PER_H,
    LengthUnit,
    length_unit,
    length_unit_in,
    plain_text,
    without_lengths,
)
from hpcosmo.core.text_table import Layout

SPEED_OF_LIGHT = 299_792.458  # km/s

# Headings without their units, frames and punctuation; of several, the first here is taken.
_CLUSTER = "cluster clusterid clustername cid clid halo haloid haloindex group groupid host hostid"
_VELOCITY = "vlos losvelocity velocity vel v vz dv deltav vr vrad rv radialvelocity cz"
_RADIUS = (
    "dproj rproj projectedradius radius rp r rperp r2d projecteddistance separation sep rsep theta"
)
_MEMBER_REDSHIFT = "zspec specz zgal zgalaxy redshift z"
_CLUSTER_REDSHIFT = "zclus zcl zcluster clusterz clusterredshift zhalo zgroup"

_FRAMES = {
    "rest": r"rest(?:[ _-]?frame)?|pec(?:uliar)?",
    "observed": r"obs(?:erved)?|hel(?:io(?:centric)?)?|cmb|recession(?:al)?",
    "comoving": r"com(?:ov(?:ing)?)?",
    "physical": r"phys(?:ical)?|proper",
}
# A frame may stand alone in a heading, or be joined to a short name as in vpec.
_FRAME = {
    name: re.compile(rf"(?:(?<![a-z])|(?<=^[vrz])|(?<=^cz))(?:{words})(?![a-z])")
    for name, words in _FRAMES.items()
}
_SPEED = re.compile(
    r"(?:(?P<times>1e\d|10\^\d|1000?)[ *x×_]*)?(?:(?P<km>km)|(?<![a-z])(?P<prefix>c?)m)"
    r"[ /_.*·]*(?:per_?|p)?s(?:ec)?(?:[\^*(]*-?1\)?)?(?![a-z])"
)
_DEGREES = {"arc_?min(?:utes?)?|amin": 1 / 60, "arc_?sec(?:onds?)?|asec": 1 / 3600}
_DEGREES |= {"deg(?:rees?)?": 1.0, r"radians?|(?<=[\[(])rad": 180 / np.pi}
_ANGLE = re.compile(f"(?:{'|'.join(_DEGREES)})(?![a-z])")


class MemberColumns(NamedTuple):
    cluster: int | None
    velocity: int
    km_per_s: float  # its unit
    velocity_frame: str | None
    redshift: int | None  # of each galaxy, or of its cluster
    radius: int | None = None
    length: LengthUnit = MPC_PER_H  # its unit
    radians: float | None = None  # its unit, if it is an angle
    radius_frame: str | None = None


def member_columns(
    layout: Layout, length_option: str | None, velocity_option: str | None
) -> MemberColumns:
    """The options give the units that the table does not."""
    path, names = layout.path, [_name(heading) for heading in layout.headings]

    def find(spellings: str) -> int | None:
        return next((names.index(name) for name in spellings.split() if name in names), None)

    cluster, velocity, radius = layout.find_column(_CLUSTER.split()), find(_VELOCITY), find(_RADIUS)
    own_redshift = None if "x" in names and "y" in names else find(_MEMBER_REDSHIFT)
    cluster_redshift = find(_CLUSTER_REDSHIFT)
    redshift = own_redshift if cluster_redshift is None else cluster_redshift
    speed = own_redshift if velocity is None else velocity
    known = {speed, radius, own_redshift, cluster_redshift} - {None}
    if speed is None or (cluster is None and layout.width > len(known)):
        raise UserError(
            f"{path}: needs a line of headings with 'cluster' and 'velocity', 'cz' or 'z', and "
            f"'radius' if known; it has {', '.join(filter(None, layout.names)) or 'none'}"
        )
    comments = plain_text("".join(line for line in layout.preamble if not layout.is_heading(line)))
    if velocity is None:
        columns = MemberColumns(cluster, speed, SPEED_OF_LIGHT, "observed", redshift)
    else:
        heading = _checked(layout, velocity)
        frame = "observed" if names[velocity] == "cz" else _frame_in(heading, "rest", "observed")
        frame = frame or ("rest" if re.search("rest[ -]frame", comments) else None)
        unit = _speed_unit(layout, heading, comments, velocity_option)
        columns = MemberColumns(cluster, velocity, unit, frame, redshift)
    if radius is None:
        return columns

    heading = _checked(layout, radius)
    columns = columns._replace(radius=radius)
    stated, given = _radians(heading), _radians(plain_text(length_option or ""))
    if not length_unit_in(heading) and (found := re.search(rf"\bin ({_ANGLE.pattern})", comments)):
        stated = stated or _radians(found[1])
    if (stated and length_option and stated != given) or (given and length_unit_in(heading)):
        raise UserError(
            f"{path}: states a unit other than {length_option}; leave out --length-unit"
        )
    if stated or given:
        return columns._replace(radians=stated or given)
    if names[radius] == "theta":
        raise UserError(f"{path}: its theta has no unit; give --length-unit arcmin, arcsec or deg")
    length = length_unit(path, heading, comments, length_option) or MPC_PER_H
    frame = length.frame or _frame_in(heading, "comoving", "physical")
    said = re.search(r"(comoving|physical|proper) (?:radi|dist|h?\S*pc)", comments)
    frame = frame or (_frame_in(said[1], "comoving", "physical") if said else None)
    return columns._replace(length=length, radius_frame=frame)


def _without_units(heading: str) -> str:
    text = _ANGLE.sub(" ", _SPEED.sub(" ", without_lengths(heading)))
    for pattern in _FRAME.values():
        text = pattern.sub(" ", text)
    return re.sub(r"(?<![a-z])(in|los|line.of.sight)(?![a-z])", " ", text)


def _name(heading: str) -> str:
    text = _without_units(heading).replace("δ", "delta").replace("θ", "theta")
    return re.sub(r"[\W_]", "", re.split(r"[\[(/]", text)[0])


def _checked(layout: Layout, column: int) -> str:
    """The heading in plain text. Whatever follows its name must be a known unit or frame."""
    heading = layout.headings[column]
    if re.search(r"[\[(/].*[^\W_]", _without_units(heading)):
        raise UserError(
            f"{layout.path}: the unit in '{heading}' is unknown; give velocities in km/s or m/s, "
            "and radii in Mpc/h, kpc/h, Mpc, kpc, arcsec, arcmin or deg"
        )
    return plain_text(heading)


def _frame_in(text: str, *frames: str) -> str | None:
    return next((frame for frame in frames if _FRAME[frame].search(text)), None)


def _radians(text: str) -> float | None:
    units = (size for words, size in _DEGREES.items() if re.search(f"(?:{words})(?![a-z])", text))
    return next((float(np.radians(size)) for size in units), None)


def _speed_unit(layout: Layout, heading: str, comments: str, option: str | None) -> float:
    """In km/s."""
    in_comments = re.search(rf"\bin ({_SPEED.pattern})", comments)
    stated, given = (
        _km_per_s(text)
        for text in (f"{heading} {in_comments[1] if in_comments else ''}", plain_text(option or ""))
    )
    if option and not given:
        raise UserError(f"unknown velocity unit '{option}'; choose from: km/s, m/s, cm/s")
    if stated and given and stated != given:
        raise UserError(f"{layout.path}: states a unit other than {option}; drop --velocity-unit")
    return stated or given or 1.0


def _km_per_s(text: str) -> float | None:
    found = _SPEED.search(text)
    if not found:
        return None
    times = float((found["times"] or "1").replace("10^", "1e"))
    return times * (1.0 if found["km"] else 1e-5 if found["prefix"] else 1e-3)
