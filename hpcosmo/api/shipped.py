"""Making the shipped model again."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.pipeline.dark_matter import build

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def build_model(
    output: str | os.PathLike[str], share: float = 1.0, *, comm: Intracomm | None = None
) -> Path:
    """Run the shipped model's simulations in the folder `output`, fit it, and give its file.

    - `share`: multiplies the number of simulations. The same call resumes, and a larger share
      extends the suite
    - `comm`: the MPI ranks that share the runs, all of which must make the call
    """
    return build.build_model(Path(output), share, ranks_of(comm))
