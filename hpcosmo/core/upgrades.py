"""What earlier releases stored, brought to today's form as it is read. No file is changed.

A new setting needs nothing here if its default is what earlier releases did: stored settings are
parsed by today's classes before they are used or compared.
"""

from typing import Any

Tables = dict[str, Any]


def config(tables: Tables, version: int) -> Tables:
    """Formats 1 and 2 were run with the first solvers, and format 1 did not vary them."""
    if version > 2:
        return tables
    earlier: Tables = {"solver_version": 1} | ({"vary_solver": False} if version == 1 else {})
    return tables | {"suite": earlier | tables.get("suite", {})}


def suite_recipe(tables: Tables) -> Tables:
    """In a dataset or a snapshot. Each key that it lacks was as in configuration format 1."""
    return config(tables, 1)


def dataset(recipe: Tables, settings: Tables, version: int) -> tuple[Tables, Tables]:
    """A dataset's recipe and settings. What format 1 lacks of its arrays is computed when used."""
    if version == 1 and "suite" in recipe:
        return suite_recipe(recipe), suite_recipe(settings)
    return recipe, settings


def model(description: Tables, version: int) -> Tables:
    """Up to format 3 the hybrid was a ridge regression, and every model had a calibration."""
    if version > 3:
        return description
    upgraded = _first_model(description) if version == 1 else dict(description)
    upgraded["calibration"] = calibration = dict(upgraded["calibration"])
    upgraded["relative_errors"] = calibration.pop("relative_errors", None)
    return upgraded | ({"retired": True} if upgraded["estimator"] == "hybrid" else {})


def _first_model(description: Tables) -> Tables:
    """Format 1 learnt the parameters as they are, and had a scale for each one's error."""
    upgraded = dict(description)
    scales = upgraded.pop("error_scale")
    targets = range(len(scales))
    upgraded["calibration"] = {
        "offsets": [None for _ in targets],
        "curves": [[] for _ in targets],
        "covariance": [[scales[i] ** 2 if i == j else 0.0 for j in targets] for i in targets],
    }
    return upgraded
