"""The distribution of a suite's cosmologies. The defaults are the paper's."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import create_model, model_validator

from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.distributions import (
    Distribution,
    Normal,
    Uniform,
    on_top_of,
    parse,
    quantile,
)
from hpcosmo.cosmology.draws import AMPLITUDES, Draw
from hpcosmo.cosmology.parameters import DEFAULTS, PARAMETERS
from hpcosmo.cosmology.spectra import BARYON_FRACTION

# A prior's entries: each parameter, and two that may stand in for σ8 and Ωb.
LIMITS = {name: about.limits for name, about in PARAMETERS.items()} | {
    "ln_1e10_a_s": (-20.0, 10.0),
    "baryon_fraction": (0.0, 1.0),
}
_DEFAULTS: dict[str, Distribution | None] = {
    **DEFAULTS,
    "omega_m": Uniform(low=0.25, high=0.35),
    "sigma_8": None,
    "ln_1e10_a_s": Normal(mean=3.089, std=0.036),
    "omega_b": None,
    "baryon_fraction": BARYON_FRACTION,
}
_ALTERNATIVES = (AMPLITUDES, ("omega_b", "baryon_fraction"))  # if both are there, the first counts
_MOST_REDRAWS = 1000

if TYPE_CHECKING:
    _Entries = Settings
else:
    _Entries = create_model(
        "Entries",
        __base__=Settings,
        **{name: (Distribution | None, _DEFAULTS[name]) for name in LIMITS},
    )


class Prior(_Entries):
    """A distribution for each name of `LIMITS`, all independent of each other."""

    design: Literal["latin", "sobol"] | None = None  # independent draws if not given

    @model_validator(mode="before")
    @classmethod
    def _parse_entries(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        given = {key: value for key, value in given.items() if value is not None}
        entries: dict[str, Distribution | None] = {
            name: parse(name, on_top_of(_DEFAULTS[name], given[name]), limits)
            for name, limits in LIMITS.items()
            if name in given
        }
        if "sigma_8" in entries:
            if "ln_1e10_a_s" in entries:
                raise ValueError("give sigma_8 or ln_1e10_a_s, as each follows from the other")
            entries["ln_1e10_a_s"] = None
        return given | entries

    @model_validator(mode="after")
    def _check(self) -> Self:
        Draw.of(self.medians())
        return self

    def entries(self, stated: Mapping[str, float] | None = None) -> dict[str, Distribution]:
        """The distributions in use, in the order of their random numbers.

        `stated` values take the place of their entries, and of those entries' alternatives.
        """
        own = {name: getattr(self, name) for name in LIMITS if getattr(self, name) is not None}
        entries = merged_prior(own, stated or {})
        for first, second in _ALTERNATIVES:
            if first in entries:
                entries.pop(second, None)
        order = dict.fromkeys(["omega_m", *AMPLITUDES, *LIMITS])
        return {name: entries[name] for name in order if name in entries}

    def medians(self, stated: Mapping[str, float] | None = None) -> dict[str, float]:
        return {
            name: quantile(one, 0.5, LIMITS[name]) for name, one in self.entries(stated).items()
        }

    def draw(
        self, count: int, seed: Sequence[int], rows: Sequence[Mapping[str, float]] | None = None
    ) -> list[Draw]:
        """`count` cosmologies. With `rows`, each takes its row's values, and draws the rest.

        An unphysical one, as with more baryons than matter, is drawn again. CAMB is not run.
        """
        # Ωm and the amplitude always take a random number, and the others only if they vary.
        omega_m, amplitude, *others = entries = self.entries(rows[0] if rows else None)
        names = [omega_m, amplitude, *(n for n in others if not isinstance(entries[n], float))]
        draws, redrawn = [], 0
        for index, fractions in enumerate(self._fractions(count, len(names), seed)):
            own = entries | dict(rows[index]) if rows else entries
            try:
                draws.append(_draw_at(own, dict(zip(names, fractions, strict=True))))
            except UserError as fault:
                draws.append(_redraw(own, np.random.default_rng([*seed, index, 1]), fault))
                redrawn += 1
        if redrawn:
            log.warning("%d of %d cosmologies were unphysical, and drawn again", redrawn, count)
        return draws

    def _fractions(self, count: int, dimensions: int, seed: Sequence[int]) -> np.ndarray:
        """Points in the unit cube. Column 1 is the amplitude's."""
        if self.design is None:
            from scipy.special import ndtr

            streams = (np.random.default_rng([*seed, index]) for index in range(count))
            return np.array(
                [
                    [rng.random(), ndtr(rng.standard_normal()), *rng.random(dimensions - 2)]
                    for rng in streams
                ]
            )
        from scipy.stats import qmc

        design = {"latin": qmc.LatinHypercube, "sobol": qmc.Sobol}[self.design]
        with warnings.catch_warnings(action="ignore"):  # of counts that are no power of 2
            return design(dimensions, seed=np.random.default_rng(seed)).random(count).clip(1e-9)


def merged_prior(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """One [prior] table on top of another.

    An entry of another kind replaces the old one, and σ8 or A_s, and Ωb or the baryon fraction,
    replace each other.
    """
    replaced = {name for pair in _ALTERNATIVES if changes.keys() & set(pair) for name in pair}
    kept = {name: value for name, value in base.items() if name not in replaced}
    return kept | {name: on_top_of(base.get(name), value) for name, value in changes.items()}


def _draw_at(entries: Mapping[str, Distribution], fractions: Mapping[str, float]) -> Draw:
    return Draw.of(
        {
            name: quantile(one, fractions.get(name, 0.5), LIMITS[name])
            for name, one in entries.items()
        }
    )


def _redraw(
    entries: Mapping[str, Distribution], rng: np.random.Generator, fault: UserError
) -> Draw:
    for _ in range(_MOST_REDRAWS):
        with suppress(UserError):
            return _draw_at(entries, {name: rng.random() for name in entries})
    raise UserError(f"the prior gives no physical cosmology: {fault}")
