"""Telling from their paths which simulation, and which row of a table, snapshots belong to."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.labels.table import ParameterTable

Words = tuple[str | int, ...]

# Parts of names that tell a format, a grid or an epoch, and never the simulation.
_NOISE = re.compile(
    r"(\.\d+)?\.(hdf5|h5)$|\.\d+$|df_[a-z]+_\d+|(?<![a-z])z[=_]?\d+([.p]\d+)?|(?<![a-z])a[=_]?\d\.\d+"
)
# Numbers that usually count one simulation's outputs.
_OUTPUT = re.compile(r"(?<![a-z])(snapdir|snapshot|snap|part|fastpm|output)[_-]?\d+(\.\d+)?")


class Located(NamedTuple):
    """A snapshot: its path, its place in a stack of grids if it is in one, and its redshift."""

    path: Path
    stacked: int | None
    redshift: float | None


def words(text: str) -> Words:
    """Runs of letters and whole numbers, so that sim_2 is 'Sim 002' and no part of sim_20."""
    return tuple(
        int(run) if run.isdecimal() else run for run in re.findall(r"\d+|[^\W\d_]+", text.lower())
    )


def simulation_paths(snapshots: Sequence[Located]) -> list[tuple[Words, ...]]:
    """Each path's words, folder by folder, without what tells one simulation's outputs apart."""

    def path_words(snapshot: Located, drop_outputs: bool) -> tuple[Words, ...]:
        parts = [_NOISE.sub(" ", part.lower()) for part in snapshot.path.parts]
        parts = [_OUTPUT.sub(" ", part) if drop_outputs else part for part in parts]
        stacked = [] if snapshot.stacked is None else [(snapshot.stacked,)]
        return (*map(words, parts), *stacked)

    dropped = [path_words(snapshot, True) for snapshot in snapshots]
    epochs = Counter(zip(dropped, [snapshot.redshift for snapshot in snapshots], strict=True))
    # snapshot_1 and snapshot_2, side by side at one redshift, must be two simulations.
    if max(epochs.values()) > 1:
        return [path_words(snapshot, False) for snapshot in snapshots]
    return dropped


def match_rows(
    snapshots: Sequence[Located], table: ParameterTable, first_row: int | None, checkable: bool
) -> list[int]:
    """Each snapshot's row. `checkable` says that the headers would expose a shift by one."""
    paths = simulation_paths(snapshots)
    if table.names is None and len(table) == 1:
        return [0] * len(snapshots)
    names = [words(name) for name in table.names or ()]
    stacked = all(snapshot.stacked is not None for snapshot in snapshots)
    if any(len(name) != 1 or isinstance(name[0], str) for name in names) and not stacked:
        return _rows_by_name(snapshots, names, table)

    numbers = _simulation_numbers(snapshots, paths, table)
    if table.names is None:
        if first_row is None and min(numbers) > 0 and not checkable:
            raise UserError(
                f"{table.path}: has no column of names, and no simulation is numbered 0; say "
                "which simulation its first row is, with --first-row 0 or --first-row 1"
            )
        names = [(row + (first_row or 0),) for row in range(len(table))]
    rows = _index([name[-1:] for name in names])
    return [
        _only_row(rows[number,], snapshot, table, f"simulation {number}")
        for snapshot, number in zip(snapshots, numbers, strict=True)
    ]


def _index(names: Sequence[Words]) -> defaultdict[Words, list[int]]:
    rows = defaultdict(list)
    for row, name in enumerate(names):
        rows[name].append(row)
    return rows


def _rows_by_name(
    snapshots: Sequence[Located], names: list[Words], table: ParameterTable
) -> list[int]:
    """The row whose name is the longest run of a path's words."""
    # AbacusSummit's table says abacus_cosm000, and its folders c000.
    rows = _index([("c", name[2]) if name[:2] == ("abacus", "cosm") else name for name in names])
    lengths = sorted({len(name) for name in rows if name}, reverse=True)
    matched = []
    for snapshot in snapshots:
        path = words(str(snapshot.path))
        found: set[int] = set()
        for length in lengths:
            runs = (path[start : start + length] for start in range(len(path) - length + 1))
            if found := {row for run in runs for row in rows.get(run, ())}:
                break
        matched.append(_only_row(sorted(found), snapshot, table, "a name in its path"))
    return matched


def _simulation_numbers(
    snapshots: Sequence[Located], paths: list[tuple[Words, ...]], table: ParameterTable
) -> list[int]:
    """The one number that varies among the paths or, of a lone simulation, the nearest number."""
    numbers = [[word for part in path for word in part if isinstance(word, int)] for path in paths]
    if len(set(paths)) == 1:
        nearest = [[word for word in part if isinstance(word, int)] for part in paths[0][-3:]]
        candidates = {(number,) * len(paths) for number in next(filter(None, nearest[::-1]), [])}
    else:
        from_the_end = zip(*[row[::-1] for row in numbers], strict=False)
        candidates = {column for column in from_the_end if len(set(column)) > 1}
    if len(candidates) != 1 or len(set(*candidates)) != len(set(paths)):
        raise UserError(
            f"{table.path}: no single number tells the simulations apart in paths such as "
            f"{snapshots[0].path}; give the table a 'name' column of folder or file names"
        )
    return list(candidates.pop())


def _only_row(rows: list[int], snapshot: Located, table: ParameterTable, key: str) -> int:
    if len(rows) > 1:
        raise UserError(
            f"{snapshot.path}: matches both {table.place(rows[0])} and {table.place(rows[1])}; "
            "give each simulation one row"
        )
    if not rows:
        remedy = "add one" if table.names else "add one, or see --first-row"
        raise UserError(f"{snapshot.path}: {table.path} has no row for {key}; {remedy}")
    return rows[0]
