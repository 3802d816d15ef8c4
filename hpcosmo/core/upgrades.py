"""What earlier releases stored, brought to today's form as it is read. No file is changed.

A new setting needs nothing here if its default is what earlier releases did: stored settings are
parsed by today's classes before they are used or compared.
"""

from typing import Any

Tables = dict[str, Any]


def config(tables: Tables, version: int) -> Tables:
    """Format 1 had no `vary_solver`, and one solver."""
    return with_one_solver(tables) if version == 1 else tables


def with_one_solver(tables: Tables) -> Tables:
    """Also for the recipes in datasets and snapshots, where that key's absence means false."""
    return tables | {"suite": {"vary_solver": False} | tables.get("suite", {})}


def dataset(recipe: Tables, settings: Tables, version: int) -> tuple[Tables, Tables]:
    """A dataset's recipe and settings. What format 1 lacks of its arrays is computed when used."""
    if version == 1 and "suite" in recipe:
        return with_one_solver(recipe), with_one_solver(settings)
    return recipe, settings


def model(description: Tables, version: int) -> Tables:
    """Format 1 learnt the parameters as they are, and had a scale for each one's error."""
    if version > 1:
        return description
    upgraded = dict(description)
    scales = upgraded.pop("error_scale")
    targets = range(len(scales))
    upgraded["calibration"] = {
        "offsets": [None for _ in targets],
        "curves": [[] for _ in targets],
        "covariance": [[scales[i] ** 2 if i == j else 0.0 for j in targets] for i in targets],
    }
    return upgraded
