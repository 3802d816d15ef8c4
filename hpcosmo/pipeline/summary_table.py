"""Tables of ready summaries: a row for each cube, with any of its parameters beside them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError
from hpcosmo.dataset.layout import SummaryRows
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import joined
from hpcosmo.estimators.summaries import SummariesSettings
from hpcosmo.snapshots.labels.names import standard_name, standard_parameters
from hpcosmo.snapshots.labels.table import ParameterTable

Columns: TypeAlias = dict[str, np.ndarray]

MAX_SUMMARIES = 4000


def read_columns(
    table: str | os.PathLike[str] | Mapping[str, ArrayLike],
) -> tuple[Columns, np.ndarray]:
    """Numeric columns under standard names, and the name or number of each row's simulation.

    A column in memory may have several values a row, which are then numbered.
    """
    if isinstance(table, str | os.PathLike):
        text = ParameterTable(Path(table))
        rows = [text.parameters(row) for row in range(len(text))]
        simulations = np.array(text.names) if text.names else np.arange(len(text))
    else:
        given = {str(name): np.asarray(table[name]) for name in table}
        lengths = {len(np.atleast_1d(column)) for column in given.values()}
        if len(lengths) != 1:
            raise UserError("the table: needs columns, each with a value for every row")
        simulations = given.pop("simulation", np.arange(lengths.pop()))
        flat = dict(pair for item in given.items() for pair in _numbered(*item))
        rows = [
            standard_parameters(f"row {n} of the table", dict(zip(flat, values, strict=True)))
            for n, values in enumerate(zip(*flat.values(), strict=True))
        ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}, simulations


def summary_rows(
    columns: Columns, simulations: np.ndarray, targets: list[str], settings: SummariesSettings
) -> SummaryRows:
    """Targets and cosmological parameters are labels, and the other columns summaries."""
    labels = {name: one for name, one in columns.items() if name in targets or standard_name(name)}
    names = settings.chosen([name for name in columns if name not in labels])
    if not 1 <= len(names) <= MAX_SUMMARIES:
        raise UserError(
            f"the table has {len(names)} columns of summaries beside its parameters; "
            f"it needs 1 to {MAX_SUMMARIES}"
        )
    values = np.column_stack([columns[name] for name in names])
    # Repeated rows are one simulation, whatever they are called.
    _, first, same = np.unique(values, return_index=True, return_inverse=True, axis=0)
    numbers = np.unique(simulations, return_inverse=True)[1]
    pairs = np.column_stack([np.arange(len(values)), first[same]])
    return SummaryRows(labels, joined(numbers, pairs), names, values)


def store_rows(rows: SummaryRows, path: Path) -> None:
    if not path.exists():
        rows.write(path)
    elif Dataset(path).fingerprint != rows.fingerprint:
        raise UserError(f"{path}: holds other data than this table; choose another output")


def _numbered(name: str, column: np.ndarray) -> list[tuple[str, np.ndarray]]:
    if column.dtype.kind not in "fiub" or not np.isfinite(column).all():
        raise UserError(f"the table: its column '{name}' must hold finite numbers")
    if column.ndim <= 1:
        return [(name, np.atleast_1d(column))]
    return [(f"{name}_{n}", part) for n, part in enumerate(column.reshape(len(column), -1).T)]
