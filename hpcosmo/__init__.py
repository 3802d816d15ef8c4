"""Cosmological parameters straight from the 3D dark-matter distribution.

Names load on first use, so importing the package starts neither torch, CAMB nor MPI.
"""

from hpcosmo.core import __version__
from hpcosmo.core.lazy import loader

_HOMES = {
    "Cosmology": "cosmology.parameters",
    "UserError": "core.errors",
    "load_model": "estimators.model_files",
    "open_dataset": "dataset.reader",
    "open_snapshot": "snapshots.opening",
    "paint": "mesh.assignment",
    "power_spectrum": "mesh.spectrum",
    "simulate": "nbody.simulation",
    "simulate_epochs": "nbody.simulation",
}

__all__ = ["__version__"]
__all__ += _HOMES
__getattr__ = loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted(__all__)
