"""What the comments and the name of another code's file say about its spectrum."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from hpcosmo.core.agreement import agree, option_name
from hpcosmo.core.errors import UserError
from hpcosmo.core.table_notes import NUMBER, as_number, length_unit_in, named_numbers, plain_text
from hpcosmo.cosmology.parameters import FACTS
from hpcosmo.snapshots.labels.names import standard_name, standard_parameters

_BOX = re.compile(
    r"(?<![a-z_])(?:box[ _]?(?:size|length|side)?|l_?box|l[xyz]|l(?= *=))"
    r"(?: ?[\[(](?P<before>[^\])\d]*)[\])])? *(?:[=:]|of)? *\[? *"
    rf"(?P<sides>{NUMBER}(?:[ ,]+{NUMBER}[ ,]+{NUMBER} *\])?)"
    r"(?P<after> *[\[(]?(?:h\S* ?)?[cp]?[kmg]pc\S*(?: h\S+)?)?"
)
# SWIFT's files of single foldings have these numbers on the next line.
_SPACED = re.compile(rf"(?<!initial )(redshift|shot_noise)(?: \[.*\]\n| )({NUMBER})(?![\d:/])")
_SPECTRUM = r"(?:auto[ -]?|cross[ -]?)?(?:power|spectrum|p ?\(k\)|pk)"
_TRACERS = {
    "halos": r"halo(?:e?s)?(?![ -]model)|fof|subhalos?",
    "galaxies": r"galaxy|galaxies|hod",
    "gas or stars": r"gas|stars?|starbh|stellar|pressure",
    "neutrinos": r"neutrinos?",
    "voids": r"voids?",
    "a marked field": r"marked",
    "cold": r"cdm\+baryons?|cdm|cb|cold(?: dark)? matter|dark matter",
    "total": r"total matter",
}
# Quijote's and CAMELS' Pk_m_z=0.txt, and CLASS's pk_cb.dat.
_NAMED_MATTER = {"m": "total", "mm": "total", "cb": "cold", "c": "cold", "nu": "neutrinos"}
_NAMED_MATTER |= dict.fromkeys(("g", "s", "bh"), "gas or stars") | {"h": "halos", "hh": "halos"}


def stated_facts(path: Path, comments: str, given: Mapping[str, float]) -> dict[str, float]:
    """The comments' cosmology, redshift and shot noise. `given` picks among several values."""
    text = re.sub(r"(?i)shot[ _-]?noise", "shot_noise", comments)
    spaced = [(name, as_number(value)) for name, value in _SPACED.findall(text.lower())]
    values = defaultdict(list)  # by the project's name: each spelling with its value
    for spelling, value in named_numbers(text) + spaced:
        spelling = "scale_factor" if spelling == "a" else spelling
        if known := spelling if spelling == "shot_noise" else standard_name(spelling):
            values[known].append((spelling, value))
    chosen: dict[str, float] = {}
    for known, pairs in values.items():
        pairs = [pair for pair in pairs if agree(pair[1], given.get(known, pair[1]))] or pairs[:1]
        numbers = sorted(value for _, value in pairs)
        if not agree(numbers[0], numbers[-1]) and known in FACTS.keys() - {"omega_m", "sigma_8"}:
            raise UserError(
                f"{path}: its comments give {known} as {numbers[0]:g} and {numbers[-1]:g}; "
                f"say which with {option_name(known)}"
            )
        chosen.update(pairs[:1])
    facts = standard_parameters(path, chosen)
    return {name: facts[name] for name in facts.keys() & {*FACTS, "shot_noise"}}


def stated_box(path: Path, comments: str, own_unit: float, h: float | None) -> float | None:
    """The side in Mpc/h. One without a unit is in the file's own, which is `own_unit` Mpc/h."""
    sides = []
    for found in _BOX.finditer(plain_text(comments)):
        unit = length_unit_in(found["before"] or found["after"] or "")
        if not unit and re.match(r"box (of )?\d", found[0]):  # 'box 3' may only number it
            continue
        scale = unit.in_mpc_per_h(path, h) if unit else own_unit
        text = found["sides"].replace(",", " ") if "]" in found["sides"] else found["sides"]
        sides += [scale * as_number(side) for side in re.findall(NUMBER, text)]
    if sides and not agree(min(sides), max(sides)):
        raise UserError(
            f"{path}: its comments give box sides of {min(sides):g} and {max(sides):g} Mpc/h, "
            "and only a cube can be fitted; correct them"
        )
    return sides[0] if sides else None


def named_redshift(path: Path) -> float | None:
    """From a name like Pk_m_z=0.5.txt, a folder like z0.500, or MP-Gadget's scale factor."""
    name = re.sub(r"_z\d+_pk", "", path.name.lower())  # CLASS numbers its redshifts
    folder = path.absolute().parent.name
    found = re.search(r"(?<![a-z])z[=_]?(\d+(?:[.p]\d+)?)", name)
    if found := found or re.fullmatch(r"z=?(\d+\.\d+)", folder):
        if re.fullmatch(r"0+[1-9]\d*", found[1]):
            raise UserError(f"{path}: the redshift in its name is ambiguous; give --redshift")
        return float(found[1].replace("p", "."))
    found = re.search(r"(?:^powerspec\w*[-_]|(?<![a-z])a[=_]?)(0\.\d*[1-9]\d*|1\.0+)\.[a-z]", name)
    return 1 / float(found[1]) - 1 if found else None


def stated_matter(path: Path, comments: str) -> str | None:
    """ "total", "cold", or else the words for what is no matter spectrum."""
    name = path.stem.lower()
    text = f"{plain_text(comments)}\n{re.sub('[_-]', ' ', name)}"
    if re.search(r"redshift[ -]space|\brs[012]\b", text) and not re.search(r"real[ -]space", text):
        return "redshift space"
    if re.search(r"cross[ -](power|spectrum)|autocorr = (false|0)", text):
        return "two fields, crossed"
    for matter, words in _TRACERS.items():
        before = rf"(?<![\w+])(?:{words}) {_SPECTRUM}"
        after = rf"{_SPECTRUM} (?:(?:of|for) (?:the )?(?:dark matter |fof )?)?(?:{words})\b"
        if re.search(f"{before}|{after}", text):
            return matter
    found = re.search(r"(?<![a-z])pk_([a-z]+)(?:_z|_nl|$)", name)
    return _NAMED_MATTER.get(found[1]) if found else None


def says_linear(path: Path, comments: str) -> bool:
    text = plain_text(f"{comments}\n{path.stem}").replace("_", " ")
    if re.search(r"non[- ]?lin|\bnl\b|halofit|hmcode", text):
        return False
    before = rf"\blin(ear)?[ -](theory|(total |cold )?(matter )?{_SPECTRUM})"
    return bool(
        re.search(rf"{before}|\b(p|pk|power|spectrum),? ?\(?lin(ear)?\b(?! bin| spac)", text)
    )


def says_dimensionless(path: Path, comments: str) -> bool:
    """For a file without headings: whether its second column is Δ² rather than P."""
    text = plain_text(comments)
    if re.search(r"(?<![a-z])(log_?(10)?|ln)[ _(]*(p|pk|power|δ|delta)(?![a-z])", text):
        raise UserError(f"{path}: its comments speak of a logarithm; add headings, as 'k log10P'")
    return bool(re.search(r"(δ|delta)[\W_]*2|dimensionless (matter )?power", text))


def says_noise_subtracted(comments: str) -> bool:
    """pypower, which is told by its 'wnorm', subtracts it without saying so."""
    said = (
        r"shot[ _-]?noise,? (is |was |has been )?(subtracted|removed|corrected)(?! ?[=:] ?(f|no))"
    )
    return bool(re.search(rf"(?<!no )(?<!not ){said}|\bwnorm =", comments.lower()))
