"""Matching a snapshot with few simulations."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.core.errors import require_positive
from hpcosmo.pipeline.search import Search, SearchSettings
from hpcosmo.snapshots.sources import Source, as_snapshot

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_DEFAULT = SearchSettings()


@dataclass(frozen=True)
class SearchResult:
    """What `search` found.

    - `best`: the `omega_m` and `sigma_8` at which the surrogate's χ² is least
    - `at_bound`: those of them that lie at the edge of their range, and so are only limits
    - `simulations`: each run's `omega_m`, `sigma_8` and `chi_squared`
    - `best_simulation`: the one of those with the least χ²
    - `held_fixed`: the other parameters, the redshift and the box size
    - `record`: all of this as the JSON file has it
    """

    best: dict[str, float]
    at_bound: list[str]
    simulations: list[dict[str, float]]
    best_simulation: dict[str, float]
    held_fixed: dict[str, float]
    record: dict[str, object] = field(repr=False)


def search(
    source: Source,
    box_size: float | None = None,
    *,
    output: str | os.PathLike[str] | None = None,
    simulations: int = 16,
    omega_m: tuple[float, float] = _DEFAULT.omega_m,
    sigma_8: tuple[float, float] = _DEFAULT.sigma_8,
    particles: int | None = None,
    steps: int = _DEFAULT.steps,
    seed: int = _DEFAULT.seed,
    comm: Intracomm | None = None,
    **parameters: float,
) -> SearchResult:
    """Find the Ωm and σ8 whose COLA run best matches a snapshot's spectrum; give a `SearchResult`.

    - `source`: a path, an open snapshot, a simulation, or (n, 3) positions in Mpc/h
    - `box_size`: in Mpc/h, if the source does not state it
    - `output`: a JSON record to keep, from which the same call resumes
    - `simulations`: how many to run in all
    - `omega_m`, `sigma_8`: the ranges to search
    - `particles`: per side; by default the source's, up to 256
    - `steps`, `seed`: of each run; all have the same phases
    - `comm`: the MPI ranks that share the runs, all of which must make the call
    - `parameters`: `redshift`, `h` and the like, if the source does not state them. Otherwise the
      redshift is 0, Ωb is 0.157 Ωm, and the rest have the defaults of `Cosmology`
    """
    require_positive("simulations", simulations)
    choices = {"omega_m": omega_m, "sigma_8": sigma_8, "particles": particles}
    settings = SearchSettings.checked(choices | {"steps": steps, "seed": seed}, "search")
    searcher = Search(as_snapshot(source, box_size, **parameters), settings, ranks_of(comm))
    record = searcher.run(None if output is None else Path(output), simulations)
    return SearchResult(
        best=record["best"],
        at_bound=record["at_bound"],
        simulations=record["simulations"],
        best_simulation=record["best_simulation"],
        held_fixed=record["held_fixed"],
        record=record,
    )
