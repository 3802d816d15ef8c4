"""Reducing particles, simulated or read, to what estimators see: a density grid and a spectrum."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hpcosmo.dataset.geometry import Geometry
from hpcosmo.mesh.assignment import deposit, summing_type
from hpcosmo.mesh.shells import Spectrum
from hpcosmo.mesh.spectrum import SpectrumMeter

SPECTRUM_SCHEME = "tsc"


class Particles(Protocol):
    @property
    def particles(self) -> int: ...

    def chunks(self) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """Yield (positions in Mpc/h, masses or None)."""


@dataclass(frozen=True)
class Cube:
    density: np.ndarray  # (grid, grid, grid) float32, ρ/ρ̄
    spectrum: Spectrum


def reduce_particles(source: Particles, geometry: Geometry) -> Cube:
    """One pass over the particles."""
    box_size, grid = geometry.box_size, geometry.grid
    mass = np.zeros((grid,) * 3, summing_type(source.particles, grid))
    meter = SpectrumMeter(box_size, geometry.spectrum_mesh, source.particles, SPECTRUM_SCHEME)
    for positions, weights in source.chunks():
        deposit(mass, positions, box_size, geometry.scheme, weights)
        meter.add(positions, weights)
    spectrum = meter.spectrum()
    mass /= mass.mean(dtype=np.float64)
    return Cube(mass.astype(np.float32, copy=False), spectrum)
