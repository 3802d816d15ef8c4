"""Checking a machine before a job is queued."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.pipeline.doctor import Finding as Finding
from hpcosmo.pipeline.doctor import examine

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def doctor(
    folder: str | os.PathLike[str] = ".",
    *,
    comm: Intracomm | None = None,
    on_finding: Callable[[Finding], object] | None = None,
) -> list[Finding]:
    """Try MPI, parallel HDF5, the GPUs, the exchange of gradients and the cache.

    - `folder`: where a small dataset is written as a trial, and removed
    - `comm`: the ranks to check, all of which must call it; by default this process alone
    - `on_finding`: called as each check ends, which shows where a faulty machine hangs

    Gives a `Finding` for each check. A check that fails raises no error.
    """
    findings = []
    for finding in examine(ranks_of(comm), Path(folder)):
        findings.append(finding)
        if on_finding:
            on_finding(finding)
    return findings
