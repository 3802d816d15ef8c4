"""The parameters of a set of snapshots, from their headers and a table."""

import math
import os
from collections.abc import Hashable, Sequence
from pathlib import Path

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.headers import Header
from hpcosmo.snapshots.labels.matching import Located, match_rows, simulation_paths
from hpcosmo.snapshots.labels.table import ParameterTable

# Tables are rounded, and headers may be in single precision.
_AGREEMENT = {"rel_tol": 2e-3, "abs_tol": 5e-4}


def label_snapshots(
    entries: Sequence[Header], table_path: Path | None, first_row: int | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The parameters that every snapshot has, and a number for each snapshot's simulation."""
    located = [
        # Not resolved: a link's name is the user's label.
        Located(Path(os.path.abspath(entry.path)), entry.stacked, entry.parameters.get("redshift"))  # noqa: PTH100
        for entry in entries
    ]
    labels = [entry.parameters for entry in entries]
    simulations: Sequence[Hashable] = simulation_paths(located)
    if table_path:
        table = ParameterTable(table_path)
        shared = {"omega_m", "h", "sigma_8"}.intersection(table.parameters(0), *labels)
        checkable = len(table) > 1 and any(
            not math.isclose(table.parameters(0)[name], table.parameters(1)[name], **_AGREEMENT)
            for name in shared
        )
        rows = match_rows(located, table, first_row, checkable)
        labels = [_combined(entry, table, row) for entry, row in zip(entries, rows, strict=True)]
    names = [name for name in labels[0] if all(name in row for row in labels)]
    numbers = {simulation: n for n, simulation in enumerate(dict.fromkeys(simulations))}
    return (
        {name: np.array([row[name] for row in labels]) for name in names},
        np.array([numbers[simulation] for simulation in simulations]),
    )


def _combined(entry: Header, table: ParameterTable, row: int) -> dict[str, float]:
    listed = table.parameters(row)
    for name, value in entry.parameters.items():
        if not math.isclose(listed.get(name, value), value, **_AGREEMENT):
            raise UserError(
                f"{entry.name}: its header has {name} = {value:.6g}, but {table.place(row)} has "
                f"{listed[name]:.6g}; correct the table, or see --first-row"
            )
    return entry.parameters | listed
