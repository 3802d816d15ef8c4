"""Which columns of another code's table hold k and the power, and in what form."""

import re
from typing import NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.table_notes import plain_text, without_lengths
from hpcosmo.core.text_table import Layout
from hpcosmo.cosmology.boltzmann import MATTERS

# The mean k of a bin's modes comes before its centre.
_K = "kavg kmean keff k kh k3d wavenumber kmid kcen kcenter kcentre kbin"
_MODES = "modes nmodes nmode nmodes3d nummodes independentmodes nk n"
_LOGARITHM = re.compile(r"^\W*(log_?10|lg|ln|log)[\W_]*")
_POWER = re.compile(
    r"(?P<k>k(?:\^|\*\*)?(?P<exponent>\d(?:\.\d)?)?[\W_]*)?"
    r"(?:(?P<delta>(?:δ|delta|del|d)(?P<of>_[a-z]+)?[\W_]*(?:2|sq(?:uared)?))|power|pow|pk|p)"
)
# Words in a heading after its P, by what they tell.
_MATTER_WORDS = {
    "total": "m mm matter tot total",
    "cold": "cb cbcb c cc cdm dm cold nonu",
    "halos": "h hh hm halo halos haloes",
    "galaxies or gas": "g gg gm gal galaxy galaxies gas",
    "neutrinos": "nu neutrino neutrinos",
    "redshift space": "s rs rsd",
}
_LINEAR = {"l", "lin", "linear"}
_NONLINEAR = {"nl", "nonlin", "nonlinear"}
_NEUTRAL = {"k", "0", "3", "d", "real", "re", "spectrum", "monopole"} | _LINEAR | _NONLINEAR
_NOT_POWER = "imag im err error sigma std var shot noise phase ratio pi"


class PowerColumn(NamedTuple):
    """A column that holds P, or factor × k^exponent × P, or a logarithm of that."""

    position: int
    exponent: float = 0.0
    factor: float = 1.0
    matter: str | None = None
    linear: bool | None = None
    other_words: int = 0  # in its heading

    @property
    def demerits(self) -> list[bool]:
        """Of several columns, the one with the least is the one to fit."""
        is_tracer = self.matter not in (None, *MATTERS)
        is_cold = self.matter == "cold"
        return [is_tracer, bool(self.linear), is_cold, bool(self.exponent), bool(self.other_words)]


def find_named(layout: Layout, spellings: str) -> int | None:
    """The column with one of these names, whatever its unit and also as a logarithm."""
    names = [
        re.sub(r"[\W_]|1$", "", re.split(r"[\[(]", _bare(heading).strip("( "))[0].rstrip("/_ "))
        for heading in layout.headings
    ]
    return next((names.index(name) for name in spellings.split() if name in names), None)


def names_k(layout: Layout) -> bool:
    """If not, what looks like the headings may be a title with as many words."""
    return find_named(layout, _K) is not None


def find_columns(layout: Layout, chosen: str | None) -> tuple[int, PowerColumn, int | None]:
    """The columns of k, the power and any mode counts: by their headings, or else by position.

    `chosen` is the power's heading, or its number counted from 1.
    """
    k, modes = find_named(layout, _K), find_named(layout, _MODES)
    found = {n: _power_column(n, heading) for n, heading in enumerate(layout.headings) if n != k}
    if chosen:
        index = _chosen_index(layout, chosen)
        return k or 0, found.get(index) or PowerColumn(index), modes
    powers = sorted(filter(None, found.values()), key=lambda column: column.demerits)
    if k is None and layout.width in (2, 3):
        return 0, found.get(1) or PowerColumn(1), 2 if layout.width == 3 else None
    if k is None or not powers:
        raise UserError(
            f"{layout.path}: has {layout.width} columns, not headed 'k' and 'P'; head them so, or "
            "say with --column which holds the matter's P(k), with k in the first"
        )
    if len(powers) > 1 and powers[0].demerits == powers[1].demerits:
        first, second = (layout.headings[column.position] for column in powers[:2])
        raise UserError(
            f"{layout.path}: has both '{first}' and '{second}'; choose one with --column "
            f"{powers[0].position + 1} or --column {powers[1].position + 1}"
        )
    return k, powers[0], modes


def undo_logarithm(layout: Layout, column: int, values: np.ndarray) -> np.ndarray:
    heading = layout.headings[column] if layout.headings else ""
    found = _LOGARITHM.match(plain_text(heading))
    if found and found[1] == "log":
        raise UserError(f"{layout.path}: '{heading}' has no base; write log10 or ln")
    with np.errstate(over="ignore"):
        return (np.e if found[1] == "ln" else 10.0) ** values if found else values


def _bare(heading: str) -> str:
    return _LOGARITHM.sub("", without_lengths(heading)).strip()


def _power_column(index: int, heading: str) -> PowerColumn | None:
    text = re.sub(r"non[-_ ]lin", "nonlin", _bare(heading)).lstrip("( ")
    leading = re.match(r"(matter|halo|galaxy|linear|nonlinear|dimensionless)[_ ]", text)
    found = _POWER.match(text, leading.end() if leading else 0)
    if not found:
        return None
    rest = f"{leading[1] if leading else ''} {found['of'] or ''} {text[found.end() :]}"
    rest, over_pi = re.subn(r"/ ?\(?2[ *]?(pi|π)(\^|\*\*)?2", " ", rest)
    words = set(re.findall(r"[a-z]+|\d+(?:\.\d+)?", re.sub(r"z ?= ?[\d.]+", "z", rest)))
    is_multipole = re.match(r"[\W_]*[24](?![\d.])", rest)
    if is_multipole or words & set(_NOT_POWER.split()) or re.search("/p|π", rest):
        return None
    matters = {name: words & set(spellings.split()) for name, spellings in _MATTER_WORDS.items()}
    column = PowerColumn(
        index,
        exponent=float(found["exponent"] or 1) if found["k"] else 0.0,
        matter=next((name for name in reversed(matters) if matters[name]), None),
        linear=bool(words & _LINEAR) if words & (_LINEAR | _NONLINEAR) else None,
        other_words=len(words - _NEUTRAL - set().union(*matters.values())),
    )
    is_dimensionless = found["delta"] or over_pi or "dimensionless" in words
    return dimensionless(column) if is_dimensionless else column


def dimensionless(column: PowerColumn) -> PowerColumn:
    """The column as Δ² = k³ P / 2π²."""
    return column._replace(exponent=3.0, factor=1 / (2 * np.pi**2))


def _chosen_index(layout: Layout, chosen: str) -> int:
    numbers = [str(n + 1) for n in range(layout.width)]
    short = [re.split(r" ?[\[(]", heading)[0] for heading in layout.headings]
    for names in (layout.headings, short, numbers):
        if names.count(chosen) == 1:
            return names.index(chosen)
    raise UserError(
        f"{layout.path}: has no single column '{chosen}'; {suggest(chosen, layout.names + numbers)}"
    )
