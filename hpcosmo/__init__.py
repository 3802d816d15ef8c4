"""Cosmological parameters straight from the 3D dark-matter distribution.

Names load on first use, so importing the package starts neither torch, CAMB nor MPI.
"""

from importlib import import_module
from typing import Any

from hpcosmo.core import __version__

_HOMES = {
    "Cosmology": "cosmology.parameters",
    "UserError": "core.errors",
    "load_model": "estimators.model",
    "open_dataset": "dataset.reader",
    "open_snapshot": "snapshots.opening",
    "paint": "mesh.assignment",
    "power_spectrum": "mesh.spectrum",
    "simulate": "nbody.simulation",
}

__all__ = ["__version__"]
__all__ += _HOMES


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hpcosmo' has no attribute {name!r}")
    return getattr(import_module(f"hpcosmo.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
