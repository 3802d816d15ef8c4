"""Reading all the headers that some patterns name, before any long work starts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.snapshots.grid import GridSnapshot
from hpcosmo.snapshots.locating import expand, group_by_set
from hpcosmo.snapshots.opening import ReadOptions, open_with
from hpcosmo.snapshots.snapshot import Snapshot

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_FAULTS_LISTED = 10
_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True)
class Header:
    """One snapshot's header, in a form that can pass between ranks."""

    path: Path
    options: ReadOptions
    first_file: Path  # resolved, and the same however the snapshot was named
    stacked: int | None  # its place in a file that holds many simulations
    box_size: float
    particles: int
    parameters: dict[str, float]
    ready_grid: tuple[int, str] | None  # size and scheme

    @property
    def name(self) -> str:
        return str(self.path) if self.stacked is None else f"{self.path}[{self.stacked}]"

    def open(self) -> Snapshot:
        return open_with(self.path, self.options)


def read_headers(patterns: Iterable[str], options: ReadOptions, comm: Intracomm) -> list[Header]:
    """Every distinct snapshot, in order. Collective; raises if any header is at fault."""
    groups = on_root(comm, lambda: group_by_set(expand(patterns)))
    found = map_over_ranks(comm, groups, lambda paths: _entries(paths, options), "read headers")
    faults = [result for result in found if isinstance(result, UserError)]
    raise_together(faults[:_FAULTS_LISTED], "and more" if len(faults) > _FAULTS_LISTED else "")
    entries = [entry for result in found if isinstance(result, list) for entry in result]
    return list({(entry.first_file, entry.stacked): entry for entry in entries}.values())


def raise_together(faults: list[UserError], ending: str) -> None:
    """One error for any number of faulty snapshots."""
    if faults:
        raise UserError("\n  ".join(filter(None, [*map(str, faults), ending])))


def _entries(paths: list[Path], options: ReadOptions) -> list[Header] | UserError:
    entries: list[Header] = []
    covered: set[Path] = set()
    try:
        for path in paths:
            if path not in covered:
                snapshot = open_with(path, options)
                covered.update(snapshot.contents.files)
                entries += [header_of(one, options) for one in _unstack(snapshot)]
    except UserError as error:
        return error
    return entries


def _unstack(snapshot: Snapshot) -> list[Snapshot]:
    if isinstance(snapshot, GridSnapshot) and snapshot.grids.separate and snapshot.index is None:
        return [replace(snapshot, index=index) for index in range(snapshot.grids.count)]
    return [snapshot]


def header_of(snapshot: Snapshot, options: ReadOptions = _NO_OPTIONS) -> Header:
    if snapshot.contents.only_groups:
        raise UserError(
            f"{snapshot.path}: holds only the particles in halos; use the PART snapshot"
        )
    box_size, stacked, ready_grid = snapshot.require_readable(), None, None
    if isinstance(snapshot, GridSnapshot):
        grids, options = snapshot.grids, replace(options, index=snapshot.index)
        stacked = snapshot.index if grids.separate and grids.count > 1 else None
        ready_grid = grids.size, snapshot.scheme
    contents = snapshot.contents
    return Header(
        *(snapshot.path, options, contents.files[0].resolve(), stacked),
        *(box_size, snapshot.particles, contents.parameters, ready_grid),
    )
