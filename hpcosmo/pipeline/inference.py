"""Working on users' snapshots one by one: spectra and predictions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import write_text
from hpcosmo.mesh.spectrum import SpectrumMeter
from hpcosmo.mesh.spectrum_file import format_spectrum
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.world import on_root
from hpcosmo.snapshots.snapshot import Snapshot

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from hpcosmo.estimators.model import Model
    from hpcosmo.estimators.prediction import Prediction


def write_spectrum(
    snapshot: Snapshot,
    output: Path | None,
    mesh: int,
    scheme: str,
    interlaced: bool,
    comm: Intracomm,
) -> str:
    """The snapshot's spectrum as text, which also goes to `output` if that is given."""
    if output and output.exists() and any(map(output.samefile, snapshot.contents.files)):
        raise UserError(f"{output}: is the snapshot itself; choose another output")
    box_size, _ = snapshot.require_scale()

    def measure() -> str:
        meter = SpectrumMeter(box_size, mesh, snapshot.particles, scheme, interlaced)
        for positions, weights in snapshot.chunks():
            meter.add(positions, weights)
        notes = {
            "snapshot": str(snapshot.path),
            "particles": snapshot.particles,
            "box_size": box_size,
            "redshift": snapshot.redshift,
            "mesh": mesh,
            "scheme": scheme,
            "interlaced": interlaced,
        }
        text = format_spectrum(meter.spectrum(), notes)
        if output:
            write_text(output, text)
        return text

    return on_root(comm, measure)


def predict_snapshots(
    model: Model, snapshots: Sequence[Snapshot], comm: Intracomm
) -> list[Prediction]:
    for snapshot in snapshots:
        model.check(snapshot)
    return map_over_ranks(comm, snapshots, model.predict, "predict")
