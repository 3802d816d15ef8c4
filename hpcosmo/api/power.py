"""Measuring the power spectra of snapshots."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.api.ranks import ranks_of
from hpcosmo.core.files import write_text
from hpcosmo.parallel.world import on_root
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.spectrum_file import format_spectrum

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from hpcosmo.snapshots.sources import Source


def measure_power(
    source: Source,
    box_size: float | None = None,
    *,
    mesh: int | None = None,
    scheme: str | None = None,
    interlaced: bool = True,
    output: str | os.PathLike[str] | None = None,
    device: str = "auto",
    comm: Intracomm | None = None,
    **parameters: float,
) -> Spectrum:
    """The power spectrum of a snapshot, as `hpcosmo power` measures it.

    - `source`: a path, an open snapshot, a simulation, or (n, 3) positions in Mpc/h
    - `box_size`: in Mpc/h, if the source does not state it
    - `mesh`: cells per side; 256, or a ready-made grid's own
    - `scheme`: "ngp", "cic", "tsc" (the default) or "pcs"; of a ready-made grid, how it was made
    - `interlaced`: whether a second, shifted mesh cancels aliases
    - `output`: a text file to write. Only a spectrum of the same snapshot is replaced
    - `device`: "auto", "cpu" or "cuda"
    - `comm`: ranks that share the mesh
    - `parameters`: `redshift`, `h`, `n_s` and other facts that the source does not state

    The `Spectrum` carries those facts, so `fit` needs nothing more.
    """
    # Here, so that `fit` loads no compiled kernels.
    from hpcosmo.pipeline.power import require_replaceable, snapshot_spectrum
    from hpcosmo.snapshots.opening import ReadOptions, open_with
    from hpcosmo.snapshots.sources import as_snapshot

    ranks = ranks_of(comm)
    if isinstance(source, str | os.PathLike):
        source = open_with(
            Path(source), ReadOptions(box_size, scheme=scheme, parameters=parameters)
        )
    snapshot = as_snapshot(source, box_size, **parameters)
    if output is not None:
        on_root(ranks, lambda: require_replaceable(Path(output), snapshot))
    spectrum = snapshot_spectrum(snapshot, mesh, scheme, interlaced, device, ranks)
    origin = {"snapshot": str(snapshot.path), "digest": on_root(ranks, lambda: snapshot.digest)}
    spectrum = replace(spectrum, method=origin | spectrum.method)
    if output is not None:
        on_root(ranks, lambda: write_text(Path(output), format_spectrum(spectrum)))
    return spectrum
