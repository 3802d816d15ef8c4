"""The prior of one parameter: a fixed number, a uniform range or a normal."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self, TypeAlias

from pydantic import NonNegativeFloat, model_validator

from hpcosmo.core.settings import Settings

Limits: TypeAlias = tuple[float, float]


class Uniform(Settings):
    low: float
    high: float

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.low > self.high:
            raise ValueError("low must not exceed high")
        return self


class Normal(Settings):
    mean: float
    std: NonNegativeFloat


Distribution: TypeAlias = float | Uniform | Normal


def quantile(distribution: Distribution, fraction: float, limits: Limits) -> float:
    """The value below which that fraction of the draws lie. A normal is cut off at `limits`."""
    from scipy.special import ndtr, ndtri

    if isinstance(distribution, Uniform):
        return float(distribution.low + (distribution.high - distribution.low) * fraction)
    if not isinstance(distribution, Normal):
        return distribution
    mean, std = distribution.mean, distribution.std
    if not std:
        return mean
    low, high = (ndtr((limit - mean) / std) for limit in limits)
    return float(min(max(mean + std * ndtri(low + (high - low) * fraction), limits[0]), limits[1]))


def parse(name: str, written: Any, limits: Limits) -> Distribution:
    """From a number, [low, high], {low, high} or {mean, std}."""
    written = _as_table(written)
    distribution: Distribution
    if _is_number(written):
        distribution = float(written)
        stated = [distribution]
    elif _kind(written) is Normal:
        distribution = Normal.checked(written, name)
        stated = [distribution.mean]
        if distribution.std > (limits[1] - limits[0]):
            raise ValueError(f"{name}: its std exceeds its whole range; give [low, high] instead")
    elif _kind(written) is Uniform:
        distribution = Uniform.checked(written, name)
        stated = [distribution.low, distribution.high]
    else:
        raise ValueError(
            f"{name}: cannot be {written!r}; give a number, [low, high], "
            "{ low = …, high = … } or { mean = …, std = … }"
        )
    for value in stated:
        if not limits[0] <= value <= limits[1]:
            raise ValueError(
                f"{name} must lie between {limits[0]:g} and {limits[1]:g}, not {value:g}"
            )
    return distribution


def on_top_of(base: Any, written: Any) -> Any:
    """`written`, completed from `base` if it gives only part of the same kind of distribution.

    A normal on top of a number takes that as its mean.
    """
    base, written = _as_table(base), _as_table(written)
    if _is_number(base) and _kind(written) is Normal:
        base = {"mean": base}
    if written == {} or (_kind(written) and _kind(written) is _kind(base)):
        return base | written if isinstance(base, dict) else base
    return written


def _as_table(written: Any) -> Any:
    if isinstance(written, Uniform | Normal):
        return written.as_dict()
    if isinstance(written, Sequence) and not isinstance(written, str) and len(written) == 2:
        return {"low": written[0], "high": written[1]}
    return dict(written) if isinstance(written, Mapping) else written


def _is_number(written: Any) -> bool:
    return isinstance(written, Real) and not isinstance(written, bool)


def _kind(written: Any) -> type[Uniform | Normal] | None:
    """The class that has all the keys of a table."""
    for kind in (Uniform, Normal):
        if isinstance(written, dict) and written and written.keys() <= kind.model_fields.keys():
            return kind
    return None
