"""The spellings and conventions in which people give cosmological parameters."""

import math
import re
from pathlib import Path

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.parameters import FACTS, require_physical

_SPELLINGS = {
    "omega_m": "omegam om om0 omega0 omegam0 omegamatter omm",
    "omega_b": "omegab ob ob0 omegab0 omegabaryon omegabaryons omb",
    "omega_cdm": "omegacdm omegac omegadm oc ocdm",
    "omega_ncdm": "omegancdm omeganu",
    "omega_m_h2": "omegamh2 ommh2 omh2",
    "omega_b_h2": "omegabh2 ombh2 obh2",
    "omega_cdm_h2": "omegach2 omegacdmh2 omch2 och2",
    "omega_ncdm_h2": "omeganuh2 omnuh2",
    "h": "h hubble hubbleparam littleh h100 h0",
    "n_s": "ns nspec spectralindex",
    "sigma_8": "sigma8 sigma8m sig8",
    "a_s": "as",
    "ln_1e10_a_s": "ln1e10as ln1010as loga",
    "redshift": "z redshift",
}
_STANDARD = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
_GREEK = str.maketrans({"Ω": "Omega", "ω": "omega", "σ": "sigma", "₈": "8", "₀": "0", "²": "2"})


def standard_name(heading: str) -> str | None:
    heading = re.sub(r"\[.*\]|\s\(.*\)|\\(math)?rm", "", heading)  # units and TeX
    word = re.sub(r"[\W_]", "", heading.translate(_GREEK).lower())
    name = _STANDARD.get(word)
    return f"{name}_h2" if heading.startswith("ω") and f"{name}_h2" in _SPELLINGS else name


def standard_parameters(source: Path | str, given: dict[str, float]) -> dict[str, float]:
    """Known parameters under the project's names and conventions; others as they were given."""
    values: dict[str, float] = {}
    for heading, value in given.items():
        name = standard_name(heading) or re.sub(r"[^\w+-]+", "_", heading).strip("_")
        if name in values:
            raise UserError(f"{source}: gives {name} twice; remove or rename '{heading}'")
        values[name] = float(value)
    if values.get("h", 0) > FACTS["h"].limits[1]:  # H0 in km/s/Mpc
        values["h"] /= 100
    # CLASS, and so AbacusSummit, write Ω h² with a lower-case omega.
    if "omega_cdm" in given and "omega_m" not in values:
        for name in {"omega_b", "omega_cdm", "omega_ncdm"} & given.keys():
            values[f"{name}_h2"] = values.pop(name)
    for name in ("omega_m", "omega_b", "omega_cdm", "omega_ncdm"):
        if f"{name}_h2" in values and values.get("h", 0) > 0:
            values.setdefault(name, values[f"{name}_h2"] / values["h"] ** 2)
    if {"omega_b", "omega_cdm"} <= values.keys():
        neutrinos = values.get("omega_ncdm", 0.0)
        values.setdefault("omega_m", values["omega_b"] + values["omega_cdm"] + neutrinos)
    if 0 < values.get("a_s", 0) < 1e-6:
        values.setdefault("ln_1e10_a_s", math.log(1e10 * values["a_s"]))
    try:
        require_physical(**{name: values[name] for name in FACTS if name in values})
    except UserError as error:
        raise UserError(f"{source}: {error}") from None
    return values
