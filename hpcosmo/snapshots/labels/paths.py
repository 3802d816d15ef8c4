"""What snapshots' paths say: which are outputs of one simulation, and that simulation's number."""

import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hpcosmo.snapshots.headers import Header

Words = tuple[str | float, ...]

SUFFIX = re.compile(r"\.(hdf5|h5|npy|npz|txt|csv|dat)$", re.IGNORECASE)
# Parts of names that tell a grid or an epoch, and never the simulation.
_EPOCH = re.compile(r"df_[a-z]+_\d+|(?<![a-z])(z[=_]?\d+([.p]\d+)?|a[=_]?\d\.\d+)")
# Numbers that usually count one simulation's outputs.
_OUTPUT = re.compile(r"(?<![a-z])(snapdir|snapshot|snap|part|fastpm|output)[_-]?\d+(\.\d+)?")
# SWIFT and Gadget end any name with the output's number, but so do people with a simulation's.
_PADDED = re.compile(r"(?<=_)0\d{2,}$")
_SIMULATION_FOLDER = re.compile(r"(?:sim|simulation|run|model|cosmo|lh)?[_-]?(\d+)")


@dataclass(frozen=True)
class Located:
    """A snapshot as its path and header present it."""

    header: Header
    parts: tuple[str, ...]  # of the absolute path: lower case, with no suffix or part number
    own: int  # how many of the last parts can be about this snapshot
    padded_output: bool = False  # whether a zero-padded number at the very end counts outputs

    @property
    def redshift(self) -> float | None:
        return self.header.parameters.get("redshift")

    @property
    def folder_number(self) -> int | None:
        """N, if the snapshot lies in a folder named like simN."""
        found = self.own > 1 and _SIMULATION_FOLDER.fullmatch(self.parts[-2])
        return int(found[1]) if found else None

    @property
    def output(self) -> Words:
        """The output numbers in its path, with the words before them."""
        found = [match[0] for part in self.parts for match in _OUTPUT.finditer(part)]
        return words(" ".join(found + _PADDED.findall(self.parts[-1])))

    def without_epoch(self, outputs: bool) -> tuple[str, ...]:
        """The parts less their redshifts and, if `outputs`, less their output numbers."""
        parts = [_EPOCH.sub(" ", part) for part in self.parts]
        if outputs:
            parts = [_OUTPUT.sub(" ", part) for part in parts]
            parts[-1] = _PADDED.sub(" ", parts[-1]) if self.padded_output else parts[-1]
        return (*parts, *([] if self.header.stacked is None else [str(self.header.stacked)]))


def words(text: str) -> Words:
    """Runs of letters and numbers, so that sim_2 is 'Sim 002' and no part of sim_20 or sim_2.5."""
    runs = re.findall(r"\d+(?:\.\d+)?|[^\W\d_]+", text.lower())
    return tuple(float(run) if run[0].isdecimal() else run for run in runs)


def locate_all(headers: Sequence[Header], table: Path | None) -> list[Located]:
    """`table` is one of several rows: a folder that holds it is no single simulation's."""
    plain = [_locate(header, table) for header in headers]
    padded = [replace(one, padded_output=True) for one in plain]
    groups = [[padded[n] for n in group] for group in _by_path(padded, [None] * len(padded))]
    endings = {found[0] for one in plain if (found := _PADDED.search(one.parts[-1]))}
    like_swift = all(
        one.folder_number is not None and re.search(r"_\d{4}\.hdf5$", one.header.path.name)
        for one in plain
    )
    recur_in_folders = len(groups) > 1 and 1 < len(endings) < len(plain)
    return padded if like_swift or recur_in_folders or any(map(is_series, groups)) else plain


def is_series(snapshots: Sequence[Located]) -> bool:
    """Whether the headers show one cosmology at several redshifts. A few may be repeated."""
    redshifts = {one.redshift for one in snapshots} - {None}
    cosmologies = {cosmology_of(one.header.parameters) for one in snapshots}
    return len(cosmologies) == 1 and 2 * len(redshifts) > len(snapshots) > 1


def cosmology_of(parameters: dict[str, float]) -> Hashable:
    """Equal for two snapshots whose parameters differ in nothing but the redshift."""
    return frozenset(
        (name, f"{value:.5g}") for name, value in parameters.items() if name != "redshift"
    )


def simulation_numbers(
    snapshots: Sequence[Located], kinds: Sequence[Hashable], rows: Sequence[int] | None
) -> list[int]:
    """0, 1, 2… in order of appearance, equal for the outputs of one simulation.

    Those have the same kind, and paths that differ only in redshift or output number. As
    snapshot_1 and snapshot_2 may also be two simulations, output numbers count only in a series
    of redshifts or, where no redshift is stated, under the same one of a table's `rows`.
    """
    keys = {n: (kinds[n], one.without_epoch(outputs=False)) for n, one in enumerate(snapshots)}
    for group in _by_path(snapshots, kinds):
        members = [snapshots[n] for n in group]
        undated = all(one.redshift is None for one in members)
        if is_series(members) or (undated and rows and len({rows[n] for n in group}) == 1):
            keys.update(dict.fromkeys(group, keys[group[0]]))
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys.values()))}
    return [numbers[key] for key in keys.values()]


def numbers_in_paths(snapshots: Sequence[Located], table_rows: int) -> tuple[str, list[int]] | None:
    """The number by which a table may know each snapshot, and the word that stands before it.

    That is the one number which varies among the simulations' paths. None if it is not clear.
    """
    count = len(snapshots)
    groups = [[snapshots[n] for n in group] for group in _by_path(snapshots, [None] * count)]
    with_outputs = [one.without_epoch(outputs=False) for one in snapshots]
    # The paths that only an output number tells apart, with no redshifts to confirm it as one.
    doubtful = [
        one
        for group in groups
        if not is_series(group) and len({one.without_epoch(outputs=False) for one in group}) > 1
        for one in group
    ]
    dated = any(one.redshift is not None for one in doubtful)
    if len(groups) == 1 and not doubtful:
        return _nearest_number(snapshots[0], count)
    if len(groups) == 1:
        in_one_simulation = not dated and snapshots[0].folder_number is not None
        return None if in_one_simulation else _varying_number(with_outputs)
    outputs_recur = len({one.output for one in snapshots}) < count
    row_for_each_file = dated and table_rows >= len(set(with_outputs))
    if doubtful and (row_for_each_file or not outputs_recur):
        return _varying_number(with_outputs)
    return _varying_number([one.without_epoch(outputs=True) for one in snapshots])


def _locate(header: Header, table: Path | None) -> Located:
    path = Path(os.path.abspath(header.path))  # noqa: PTH100 (a link's name is the user's label)
    name = SUFFIX.sub("", path.name)
    if SUFFIX.sub("", header.first_file.name).endswith(".0") and not path.is_dir():
        name = re.sub(r"\.\d+$", "", name)
    # The folders above the working one are about the project, unless the path leads out of it.
    shared = {*Path.cwd().parents} if path.is_relative_to(Path.cwd()) else set()
    shared |= {*Path(os.path.abspath(table)).parents} if table else set()  # noqa: PTH100
    own = 1 + sum(folder not in shared for folder in path.parents)
    return Located(header, tuple(part.lower() for part in (*path.parts[:-1], name)), own)


def _by_path(snapshots: Sequence[Located], kinds: Sequence[Hashable]) -> list[list[int]]:
    """Indices of the snapshots of one kind whose paths differ only in output or redshift."""
    groups = defaultdict(list)
    for n, one in enumerate(snapshots):
        groups[kinds[n], one.without_epoch(outputs=True)].append(n)
    return list(groups.values())


def _numbers(parts: Iterable[str]) -> list[tuple[str, float]]:
    """Each number in the parts of a path, with any word just before it."""
    found = [words(part) for part in parts]
    return [
        (before if isinstance(before, str) else "", word)
        for part in found
        for before, word in zip(("", *part), part, strict=False)
        if isinstance(word, float)
    ]


def _nearest_number(snapshot: Located, count: int) -> tuple[str, list[int]] | None:
    """Of a lone simulation: the only number in the last part of its path that has any."""
    parts = snapshot.without_epoch(outputs=True)[-min(3, snapshot.own) :]
    nearest = next(filter(None, (_numbers([part]) for part in reversed(parts))), [])
    numbers = {number for _, number in nearest}
    if snapshot.header.stacked is None and snapshot.folder_number is not None:
        numbers.add(float(snapshot.folder_number))
    if len(numbers) != 1 or not nearest[0][1].is_integer():
        return None
    return nearest[0][0], [int(nearest[0][1])] * count


def _varying_number(paths: Sequence[tuple[str, ...]]) -> tuple[str, list[int]] | None:
    from_the_end = zip(*[_numbers(parts)[::-1] for parts in paths], strict=False)
    columns = {tuple(number for _, number in column): column[0][0] for column in from_the_end}
    varying = [numbers for numbers in columns if len(set(numbers)) > 1]
    if len(varying) != 1 or len(set(varying[0])) != len(set(map(_spelled_alike, paths))):
        return None
    (numbers,) = varying
    whole = all(number.is_integer() for number in numbers)
    return (columns[numbers], list(map(int, numbers))) if whole else None


def _spelled_alike(parts: tuple[str, ...]) -> tuple[Words, ...]:
    return tuple(map(words, parts))
