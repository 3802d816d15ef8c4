"""Refining an estimate with a few simulations."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from hpcosmo.api.ranks import ranks_of
from hpcosmo.core.digests import digest
from hpcosmo.core.errors import require_positive
from hpcosmo.models.dark_matter.model import DarkMatterModel
from hpcosmo.models.dark_matter.ranges import TARGETS
from hpcosmo.models.files import load_model
from hpcosmo.models.prediction import ParameterEstimate, Prediction
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.posterior_files import PosteriorFiles
from hpcosmo.pipeline.search import Search
from hpcosmo.pipeline.search_record import run_search
from hpcosmo.pipeline.search_settings import SearchSettings
from hpcosmo.snapshots.sources import Source, as_snapshot

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@dataclass(frozen=True)
class SearchResult:
    """What `search` found.

    - `prediction`: the refined `Prediction`
    - `best`: its values of `omega_m` and `sigma_8`
    - `at_bound`: those of them that lie at the edge of their range, and so are only limits
    - `simulations`: each run's `omega_m`, `sigma_8`, and `chi_squared` beside the snapshot
    - `best_simulation`: the one of those with the least χ²
    - `held_fixed`: the other parameters that were held, the redshift and the box size
    - `record`: all of this as the JSON file has it
    """

    prediction: Prediction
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
    simulations: int = 8,
    start: Mapping[str, ParameterEstimate] | tuple[float, float] | None = None,
    omega_m: tuple[float, float] | None = None,
    sigma_8: tuple[float, float] | None = None,
    solver: Literal["p3m", "cola"] | None = None,
    particles: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, object] | None = None,
    own_solver: bool = False,
    seed: int = 0,
    samples: str | os.PathLike[str] | None = None,
    plot: str | os.PathLike[str] | None = None,
    comm: Intracomm | None = None,
    **parameters: float,
) -> SearchResult:
    """Refine a snapshot's Ωm and σ8 with simulations of its own size; give a `SearchResult`.

    - `source`: a path, an open snapshot, a simulation, or (n, 3) positions in Mpc/h
    - `box_size`: in Mpc/h, if the source does not state it
    - `output`: a JSON record to keep, from which the same call resumes
    - `simulations`: how many to run in all
    - `start`: any model's `Prediction`, or (Ωm, σ8); by default the shipped model's estimate
    - `omega_m`, `sigma_8`: the ranges of the flat prior
    - `solver`, `particles`, `steps`: of the runs; by default P³M, with the source's particles
    - `settings`: further options of `simulate` for the runs, such as `initial_redshift`
    - `own_solver`: whether those are the very settings that made the source. The errors then leave
      out the differences between codes
    - `seed`: of the runs' phases
    - `samples`, `plot`: the root of GetDist chains, and a corner plot, to write
    - `comm`: the MPI ranks that share the runs, all of which must make the call
    - `parameters`: `redshift`, `h` and the like, if the source does not state them. The redshift is
      needed; an unknown Ωb, h or n_s is marginalised
    """
    require_positive("simulations", simulations)
    if isinstance(start, Mapping):
        start = start[TARGETS[0]]["value"], start[TARGETS[1]]["value"]
    named = {"solver": solver, "particles": particles, "steps": steps}
    of_runs = dict(settings or {}) | {key: one for key, one in named.items() if one is not None}
    choices = {"omega_m": omega_m, "sigma_8": sigma_8, "start": start, "seed": seed}
    chosen = SearchSettings.checked(
        choices | {"solver": of_runs, "own_solver": own_solver}, "search"
    )
    snapshot, ranks, model = (
        as_snapshot(source, box_size, **parameters),
        ranks_of(comm),
        load_model(),
    )
    assert isinstance(model, DarkMatterModel)
    searcher = Search(snapshot, chosen, model, ranks)
    origin = {
        "search": chosen.as_dict(),
        "held_fixed": searcher.space.held | {"box_size": searcher.header.box_size},
        "digest": on_root(ranks, lambda: snapshot.digest),
    }
    files = PosteriorFiles.of(samples, plot, digest(origin))
    on_root(ranks, files.require_free)
    path = None if output is None else Path(output)
    prediction, record = run_search(searcher, origin, path, simulations, ranks)
    on_root(ranks, lambda: files.write(prediction))
    return SearchResult(
        prediction=prediction,
        best=record["best"],
        at_bound=record["at_bound"],
        simulations=record["simulations"],
        best_simulation=record["best_simulation"],
        held_fixed=record["held_fixed"],
        record=record,
    )
