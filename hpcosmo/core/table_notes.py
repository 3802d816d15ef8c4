"""Units of length and named numbers, as people write them in a table's headings and comments."""

import re
from typing import NamedTuple
from unicodedata import normalize

from hpcosmo.core.errors import UserError

_EXPONENT = r"(?:\^|\*\*)?\(?-?[123]\)?(?![\d.])"
_LENGTH = re.compile(
    rf"(?P<h_before>(?<![a-z])h_?(?P<scale_before>70|100)?(?:{_EXPONENT})?[ /*.·_(]*)?"
    r"(?:(?<![a-gi-z])(?P<frame>[cp]))?(?P<prefix>[kmg]|(?<![a-z]))pc"
    rf"(?:{_EXPONENT})?"
    r"(?P<h_after>[ /*.·_(]*(?:over|per)?_?h_?(?P<scale_after>70|100)?(?![a-z]| ?=)"
    rf"\)?(?:{_EXPONENT})?)?(?![a-z])"
)
_MEGAPARSECS = {"": 1e-6, "k": 1e-3, "m": 1.0, "g": 1e3}
_FRAMES = {"c": "comoving", "p": "physical"}
_HUBBLE_UNIT = re.compile(r"km[ /]s[^a-z]*mpc")

NUMBER = r"[-+]?(?:\d+(?:\.\d*|,\d+(?![\d,.]))?|\.\d+)(?:[eE][-+]?\d+)?"


class LengthUnit(NamedTuple):
    megaparsecs: float
    per_h: bool
    frame: str | None = None  # "comoving" or "physical", as in cMpc and pkpc

    def in_mpc_per_h(self, source: object, h: float | None) -> float:
        if self.per_h:
            return self.megaparsecs
        if h is None:
            raise UserError(f"{source}: its unit of length is Mpc or kpc, without h; give --h")
        return self.megaparsecs * h


MPC_PER_H = LengthUnit(1.0, per_h=True)


def plain_text(text: str) -> str:
    """In lower case, without TeX's markup, superscripts or Unicode's minus."""
    text = normalize("NFKC", text).replace("−", "-").lower()
    return re.sub(r"\\(math)?rm|\\text|\\[,;! ]|[\\${}]", "", text.replace("~", " "))


def length_unit_in(text: str) -> LengthUnit | None:
    """The length in a unit, whatever its power: Mpc/h for h/Mpc, h^-1 Mpc or (Mpc/h)^3."""
    found = _LENGTH.search(plain_text(text))
    return _unit_of(found) if found else None


def without_lengths(text: str) -> str:
    return _LENGTH.sub(" ", plain_text(text))


def length_unit(
    source: object, heading: str, comments: str, option: str | None
) -> LengthUnit | None:
    """A column's unit: that of its heading, or else of the comments, or else --length-unit's."""
    given = length_unit_in(option) if option else None
    if option and not given:
        raise UserError(f"unknown length unit '{option}'; choose from: Mpc/h, kpc/h, Mpc, kpc")
    own = length_unit_in(heading)
    stated = {own} if own else _units_mentioned(comments)
    matching = [unit for unit in stated if not given or unit[:2] == given[:2]]
    if stated and not matching:
        raise UserError(f"{source}: states a unit other than {option}; leave out --length-unit")
    if len({unit[:2] for unit in matching}) > 1:
        raise UserError(
            f"{source}: its comments name several units; put the unit in each column's heading, "
            "or give --length-unit"
        )
    # Of mentions of one unit, keep one that says whether it is comoving.
    return max(filter(None, [*matching, given]), key=lambda unit: bool(unit.frame), default=None)


def named_numbers(text: str) -> list[tuple[str, float]]:
    """Every 'name = number' and 'name: number' in some comments, with the names as written."""
    name = r"(?<![\w(/])(?<!initial )(?<!starting )([^\W\d][\w^]*)"
    unit = r"(?: ?[\[(][^\d\n\])]*[\])])?"
    value = rf"({NUMBER})(?![\d:/]|[.-]\d)"  # no time, date or version
    pairs = re.findall(f"{name}{unit} *[=:] *{value}", text.replace("−", "-"))
    return [(name, as_number(value)) for name, value in pairs]


def as_number(text: str) -> float:
    """Of a match of `NUMBER`."""
    return float(text.replace(",", "."))


def _units_mentioned(comments: str) -> set[LengthUnit]:
    """Leaving out those of single quantities, such as 'box 500 Mpc' and '70 km/s/Mpc'."""
    text = _HUBBLE_UNIT.sub(" ", plain_text(comments))
    return {
        _unit_of(found)
        for found in _LENGTH.finditer(text)
        if not re.search(r"\d\.?[ \[(]*$|box\w* ?[\[(]$|\d +1/$", text[: found.start()])
    }


def _unit_of(found: re.Match[str]) -> LengthUnit:
    # h70 = h / 0.7, so a length in Mpc/h70 is 0.7 times as many Mpc/h.
    scale = 0.7 if "70" in (found["scale_before"], found["scale_after"]) else 1.0
    per_h = bool(found["h_before"] or found["h_after"])
    return LengthUnit(_MEGAPARSECS[found["prefix"]] * scale, per_h, _FRAMES.get(found["frame"]))
