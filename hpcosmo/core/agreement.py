"""Joining what a file states with what its user says of it."""

import math
from collections.abc import Mapping

from hpcosmo.core.errors import UserError


def agree(first: float, second: float) -> bool:
    """Within the rounding of tables, and of headers in single precision."""
    return math.isclose(first, second, rel_tol=2e-3, abs_tol=5e-4)


def option_name(name: str) -> str:
    return "--" + name.replace("_", "-")


def stated_or_given(
    source: object, stated: Mapping[str, float], given: Mapping[str, float | None]
) -> dict[str, float]:
    """The file's values, and the user's where it is silent. A contradiction is refused."""
    options = {name: float(value) for name, value in given.items() if value is not None}
    for name, value in options.items():
        if not agree(stated.get(name, value), value):
            raise UserError(
                f"{source}: its header has {name} = {stated[name]:g}; leave out {option_name(name)}"
            )
    return options | dict(stated)
