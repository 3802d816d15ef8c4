"""COLA's force, which follows the particles as they turn from a lattice into halos.

Beyond the particles' Nyquist frequency, a displaced lattice holds only copies of its long modes.
A force that acts on those copies makes the long modes grow too fast. Later the same frequencies
hold the halos, which need that force. So it fades in with σ, the linear rms density contrast of
the modes that the lattice carries:

    G = [G_within + (1 − exp(−(σ/σ_halos)⁴)) G_beyond] × exp(−k² d² c σ² exp(−(σ/σ_missing)²))

d is the particles' spacing. The last factor stands in for the modes that are too short for the
lattice, whose random motions would slow the growth of longer ones. Gravity has no scale, so the
constants hold for any spacing and epoch, and linear growth (σ → 0) is exact.
"""

import numpy as np

from hpcosmo.compute.devices import Array, Device
from hpcosmo.compute.threads import for_each
from hpcosmo.core.chunks import pieces
from hpcosmo.cosmology.draws import LinearPower
from hpcosmo.cosmology.growth import Growth
from hpcosmo.nbody.green import force_in_two_parts
from hpcosmo.nbody.settings import SimulationSettings

_SIGMA_HALOS, _SIGMA_MISSING, _C = 1.5, 1.0, 0.1
_VALUES_PER_SLAB = 1 << 16  # which stay in the host's cache


class LatticeForce:
    def __init__(
        self, settings: SimulationSettings, power: LinearPower, growth: Growth, device: Device
    ) -> None:
        mesh, particles = settings.force_mesh, settings.particles
        parts = force_in_two_parts(mesh, particles, settings.windows_removed)
        self._within, self._beyond = map(device.put, parts)
        self.table = device.empty(parts[0].shape)
        self._growth, self._device, size = growth, device, len(parts[0])
        self._kd = 2 * np.pi / particles * np.arange(size)
        self._slabs = pieces(size, size if device.is_gpu else max(1, _VALUES_PER_SLAB // size**2))
        k = np.pi * particles / settings.box_size * np.geomspace(1e-3, 1, 200)
        self._sigma_today = np.sqrt(np.trapezoid(k**3 * power(k), np.log(k)) / (2 * np.pi**2))

    def at(self, a: float) -> Array:
        """The Green's function at a scale factor. Each call fills the same `table`."""
        sigma = self._sigma_today * self._growth.factors(a)[0]
        halos = float(1 - np.exp(-((sigma / _SIGMA_HALOS) ** 4)))
        smoothing = _C * sigma**2 * np.exp(-((sigma / _SIGMA_MISSING) ** 2))
        along_axis = self._device.put(np.exp(-smoothing * self._kd**2).astype(np.float32))
        in_plane = along_axis[:, None] * along_axis

        def fill(number: int) -> None:
            ys = self._slabs[number]
            force = self._within[ys] + halos * self._beyond[ys]
            self.table[ys] = force * along_axis[ys, None, None] * in_plane

        for_each(fill, len(self._slabs))
        return self.table
