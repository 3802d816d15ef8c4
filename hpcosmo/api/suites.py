"""Running a suite of simulations."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.dataset.reader import Dataset
from hpcosmo.pipeline.config import (
    ConfigSource,
    Overrides,
    merged,
    name_of,
    overridden,
    parse_config,
    read_tables,
)
from hpcosmo.pipeline.simulate import Suite, simulate_checks, with_solver_of

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def simulate_suite(
    config: ConfigSource,
    output: str | os.PathLike[str],
    *,
    params: str | os.PathLike[str] | None = None,
    snapshots: str | os.PathLike[str] | None = None,
    checks: str | os.PathLike[str] | None = None,
    overrides: Overrides | None = None,
    device: str | None = None,
    comm: Intracomm | None = None,
) -> Dataset:
    """Run a suite of N-body simulations into a dataset, and open it. The same call resumes.

    - `config`: a preset's name, a TOML file, or its tables as a mapping
    - `output`: the dataset to write
    - `params`: a text table with one cosmology a row; the prior gives what it lacks
    - `snapshots`: a folder for each simulation's particles, if they are wanted
    - `checks`: a folder for the configuration's checks, if they are wanted
    - `overrides`: changes to the configuration, such as `{"suite.steps": 10}`
    - `device`: "auto", "cpu" or "cuda"
    - `comm`: the MPI ranks that share the simulations, all of which must make the call
    """
    tables = read_tables(config)
    if params is not None:
        tables = merged(tables, {"suite": {"params": os.fspath(params)}})
    settings = parse_config(overridden(tables, overrides, device), name_of(config))
    comm = ranks_of(comm)
    settings = with_solver_of(Path(output), settings, comm)
    Suite(settings, comm).simulate(Path(output), None if snapshots is None else Path(snapshots))
    if checks is not None:
        simulate_checks(settings, Path(checks), comm)
    return Dataset(Path(output))
