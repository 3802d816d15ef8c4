"""Giving each snapshot the row of a table that names it, and refusing where that is unclear."""

from collections import defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from hpcosmo.core.agreement import agree
from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.labels.by_name import rows_by_name
from hpcosmo.snapshots.labels.paths import Located, numbers_in_paths, words
from hpcosmo.snapshots.labels.table import Identifier, ParameterTable


class _Reading(NamedTuple):
    """One way to match the table: the rows that it gives each snapshot."""

    rows: list[list[int]]
    method: str


def match_rows(
    snapshots: Sequence[Located], table: ParameterTable, first_row: int | None
) -> list[int]:
    """Each snapshot's row. Of several ways to read the table, the headers must leave only one."""
    readings = _readings_by_name(snapshots, table) or _readings_by_number(
        snapshots, table, first_row
    )
    possible = [one for one in readings if _suits_headers(one, snapshots, table)] or readings[:1]
    reading, *others = possible
    for other in others:
        if other.rows != reading.rows:
            raise UserError(
                f"{table.path}: its rows may go {reading.method} or {other.method}; head the "
                "column of simulations 'name' or, if the rows are in order, give --first-row 0 "
                "or --first-row 1 and drop other columns that look like their numbers"
            )
    return [
        _only_row(snapshot, rows, table, reading.method)
        for snapshot, rows in zip(snapshots, reading.rows, strict=True)
    ]


def _readings_by_name(snapshots: Sequence[Located], table: ParameterTable) -> list[_Reading]:
    """By the columns of words; none if the table goes by numbers."""
    if all(one.header.stacked is not None for one in snapshots):
        return []
    columns = table.identifiers
    if table.names and columns[0].is_declared:
        columns = columns[:1]
    readings = [
        _Reading(rows_by_name(snapshots, column.cells), f"by the names under '{column.heading}'")
        for column in columns
        if column.is_text
    ]
    is_named = table.names is not None and columns[0].is_text
    return [one for one in readings if any(one.rows)] or (readings[:1] if is_named else [])


def _readings_by_number(
    snapshots: Sequence[Located], table: ParameterTable, first_row: int | None
) -> list[_Reading]:
    """By the columns that most surely hold the number in the paths, or else by position."""
    found = numbers_in_paths(snapshots, len(table))
    word, numbers = found or ("", [])
    in_paths = [column for column in table.identifiers if word and column.heading == word]
    if len(table) == 1 and table.names is None and not in_paths:
        return [_Reading([[0]] * len(snapshots), "by position")]
    if not found:
        raise UserError(
            f"{table.path}: no single number tells the simulations apart in paths such as "
            f"{snapshots[0].header.path}; give the table a 'name' column of folder or file names"
        )

    def by_column(column: Identifier) -> _Reading:
        rows = defaultdict(list)
        eligible = _rows_for_stack(snapshots, column) if column.is_text else range(len(table))
        for row, cell in enumerate(column.cells):
            if row in eligible:
                rows[words(cell)[-1:]].append(row)
        return _Reading([rows[number,] for number in numbers], f"by the column '{column.heading}'")

    def by_position(first: int) -> _Reading:
        rows = [[number - first] if 0 <= number - first < len(table) else [] for number in numbers]
        return _Reading(rows, f"by position, counted from {first}")

    others = [column for column in table.identifiers if not column.is_index]
    likely = [column for column in others if column.is_likely and "seed" not in column.heading]
    declared = [column for column in others if column.is_declared]
    if sure := in_paths or declared or [one for one in likely if all(by_column(one).rows)]:
        return [by_column(column) for column in sure]

    # Otherwise the rows' order or index decides, unless another column could be the numbers.
    readings = [by_column(column) for column in table.identifiers if column.is_index]
    if first_row is not None:
        rivals = [one for one in others if "seed" not in one.heading and all(by_column(one).rows)]
        return (readings or [by_position(first_row)]) + list(map(by_column, rivals))
    rivals = [one for one in others if any(by_column(one).rows) or (one in likely and not readings)]
    may_start_at_one = min(numbers) > 0 and snapshots[0].header.stacked is None
    positions = [by_position(first) for first in range(1 + may_start_at_one)]
    return (readings or positions) + list(map(by_column, rivals))


def _rows_for_stack(snapshots: Sequence[Located], column: Identifier) -> Container[int]:
    """Of names such as LH_0 and CV_0, the rows that a stack's indices can mean."""
    indices = {one.header.stacked for one in snapshots}
    in_path = {"sim", "simulation", "run", "model", *words(" ".join(snapshots[0].parts[-3:]))}
    named = {row for row, cell in enumerate(column.cells) if in_path.issuperset(words(cell)[:-1])}
    is_for_all = None in indices or (not named and len(indices) == len(column.cells))
    return range(len(column.cells)) if is_for_all else named


def _suits_headers(reading: _Reading, snapshots: Sequence[Located], table: ParameterTable) -> bool:
    return all(
        not rows or any(_agrees(snapshot, table, row) for row in rows)
        for snapshot, rows in zip(snapshots, reading.rows, strict=True)
    )


def _agrees(snapshot: Located, table: ParameterTable, row: int) -> bool:
    listed = table.parameters(row)
    stated = snapshot.header.parameters
    return all(agree(listed.get(name, value), value) for name, value in stated.items())


def _only_row(snapshot: Located, rows: list[int], table: ParameterTable, method: str) -> int:
    name = snapshot.header.name
    if len(rows) > 1 and snapshot.redshift is not None:  # a table may list each output
        redshifts = {row: table.parameters(row).get("redshift", snapshot.redshift) for row in rows}
        rows = [row for row in rows if agree(redshifts[row], snapshot.redshift)] or rows
    if len(rows) > 1:
        raise UserError(
            f"{name}: matches both {table.place(rows[0])} and {table.place(rows[1])}; "
            "give each simulation one row"
        )
    if not rows:
        remedy = "add one" if table.names else "add one, or see --first-row"
        raise UserError(f"{name}: {table.path} has no row for it, going {method}; {remedy}")
    return rows[0]
