"""The spellings and conventions in which people give cosmological parameters."""

import math
import re
from collections.abc import Mapping
from pathlib import Path

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.parameters import FACTS, is_flat, neutrino_density, require_physical

_SPELLINGS = {
    "omega_m": "omegam om om0 omega0 omegam0 omegamatter omm",
    "omega_b": "omegab ob ob0 omegab0 omegabaryon omegabaryons omb",
    "omega_cdm": "omegacdm omegac omegadm oc ocdm",
    "omega_ncdm": "omegancdm omeganu omeganu0 onu onu0 omnu",
    "omega_m_h2": "omegamh2 ommh2 omh2",
    "omega_b_h2": "omegabh2 ombh2 obh2",
    "omega_cdm_h2": "omegach2 omegacdmh2 omch2 och2",
    "omega_ncdm_h2": "omeganuh2 omnuh2 onuh2",
    "omega_k": "omegak omegak0 omk ok ok0 omegacurv omegacurvature curvature",
    "omega_lambda": "omegalambda omegalambda0 omegal omegade omegafld oml ol ol0 ode ode0",
    "h": "h hubble hubbleparam littleh h100 h0",
    "n_s": "ns nspec spectralindex",
    "sigma_8": "sigma8 sigma8m sig8",
    "a_s": "as",
    "ln_1e10_a_s": "ln1e10as ln1010as lnas1e10 loga",
    "w_0": "w w0 w0fld wde w0de wx",
    "w_a": "wa wafld wade",
    "m_nu": "mnu summnu sigmamnu mnusum mnutot mnutotal mncdm neutrinomass neutrinomasssum",
    "redshift": "z redshift",
    "scale_factor": "scalefactor aexp",
}
_STANDARD = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_GREEK = str.maketrans(
    {"Ω": "Omega", "ω": "omega", "σ": "sigma", "Σ": "sum", "∑": "sum", "ν": "nu", "Λ": "Lambda"}
    | {"₈": "8", "₀": "0", "²": "2", "⁹": "^9", "⁻": "^-", "−": "-"}
)
_TEX = re.compile(r"\\(math)?rm|\\text|[${}]")
_NOTE = re.compile(r"\[.*\]|\(.*\)")
_POWER_OF_TEN = re.compile(r"(?:[x×*/]|\\times)?\s*(?:1e|10\^|10\*\*)[-+^(]*(\d+)\)?|^100(?=\D)|%")
_MASS_UNIT = re.compile(r"(?<![a-z])(?:in_)?([mk]?)ev(?:/c\^?2)?(?![a-z])")
_ELECTRONVOLTS = {"": 1.0, "m": 1e-3, "k": 1e3}


def standard_name(heading: str) -> str | None:
    """The project's name for the parameter that a heading names, whatever its unit."""
    text = _plain(heading)
    unscaled = _MASS_UNIT.sub("", _POWER_OF_TEN.sub("", text))
    words = (re.sub(r"[\W_]", "", one) for one in (text, unscaled, _NOTE.sub("", unscaled)))
    name = next((_STANDARD[word] for word in words if word in _STANDARD), None)
    return f"{name}_h2" if "ω" in heading and f"{name}_h2" in _SPELLINGS else name


def standard_parameters(source: Path | str, given: Mapping[str, float]) -> dict[str, float]:
    """Known parameters under the project's names and units; others as they were given."""
    values: dict[str, float] = {}
    for heading, value in given.items():
        known = standard_name(heading)
        name = known or re.sub(r"[^\w+-]+", "_", heading).strip("_")
        if name in values:
            raise UserError(f"{source}: gives {name} twice; remove or rename '{heading}'")
        values[name] = float(value) * (_unit(source, heading, known) if known else 1.0)
    if values.get("h", 0) > FACTS["h"].limits[1]:  # H0 in km/s/Mpc
        values["h"] /= 100
    # CLASS, and so AbacusSummit, write Ω h² with a lower-case omega.
    lower_case = set(re.findall(r"omega_(?:b|cdm|ncdm)\b", " ".join(given))) & values.keys()
    if "omega_cdm" in lower_case and "omega_m" not in values:
        for name in sorted(lower_case):
            values[f"{name}_h2"] = values.pop(name)
    return with_derived(source, values)


def with_derived(source: Path | str, given: Mapping[str, float]) -> dict[str, float]:
    """Standard parameters with those that follow from them. Unphysical ones are refused."""
    values = dict(given)
    h = values.get("h")
    for name in ("omega_m", "omega_b", "omega_cdm", "omega_ncdm"):
        if f"{name}_h2" in values and h:
            values.setdefault(name, values[f"{name}_h2"] / h**2)
    if "omega_ncdm_h2" in values:
        values.setdefault("m_nu", values["omega_ncdm_h2"] / neutrino_density(m_nu=1, h=1))
    elif "omega_ncdm" in values and h:
        values.setdefault("m_nu", values["omega_ncdm"] / neutrino_density(m_nu=1, h=h))
    if {"omega_b", "omega_cdm"} <= values.keys():
        from_mass = neutrino_density(values.get("m_nu", 0.0), h) if h else 0.0
        neutrinos = values.get("omega_ncdm", from_mass)
        values.setdefault("omega_m", values["omega_b"] + values["omega_cdm"] + neutrinos)
    if {"omega_m", "omega_lambda"} <= values.keys():
        curvature = 1 - values["omega_m"] - values["omega_lambda"]
        values.setdefault("omega_k", 0.0 if is_flat(curvature) else curvature)
    if values.get("scale_factor", 0) > 0:
        values.setdefault("redshift", 1 / values.pop("scale_factor") - 1)
    if 0 < values.get("a_s", 0) < 1e-6:
        values.setdefault("ln_1e10_a_s", math.log(1e10 * values["a_s"]))
    try:
        require_physical(**{name: values[name] for name in FACTS if name in values})
    except UserError as error:
        raise UserError(f"{source}: {error}") from None
    return values


def _plain(heading: str) -> str:
    return _TEX.sub("", heading).translate(_GREEK).lower()


def _unit(source: Path | str, heading: str, name: str) -> float:
    """What to multiply a column by. Powers of ten only ever scale these small numbers up."""
    text, factor = _plain(heading), 1.0
    if name in ("ln_1e10_a_s", "h"):  # the first has 1e10 in its name; h is told by its size
        return factor
    if power := _POWER_OF_TEN.search(text):
        factor = 10.0 ** -int(power[1] or 2)
    if name == "m_nu" and (mass := _MASS_UNIT.search(text)):
        factor, text = factor * _ELECTRONVOLTS[mass[1]], _MASS_UNIT.sub("", text)
    note = _NOTE.search(re.sub(r"z ?= ?0\b(?!\.\d*[1-9])", "", _POWER_OF_TEN.sub("", text)))
    if note and re.search(r"\w" if name == "m_nu" else r"\d|\blog|\bln", note[0]):
        raise UserError(
            f"{source}: the unit in '{heading}' is unknown; give {name} as a plain number"
            + (", in eV" if name == "m_nu" else "")
        )
    return factor
