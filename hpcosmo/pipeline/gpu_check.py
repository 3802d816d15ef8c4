"""Comparing a GPU's kernels with the host's, on a tiny simulation."""

import numpy as np

from hpcosmo.compute.devices import HOST, Device, to_host
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.dataset.cubes import reduce_to_cube
from hpcosmo.dataset.geometry import Binning
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.nbody.simulation import run_simulation

TOLERANCE = 1e-3


def differences(gpu: Device, particles: int = 6, steps: int = 2) -> dict[str, float]:
    """The rms difference of each result over its rms, from seed to cube."""
    box_size = 8.0 * particles
    settings = SimulationSettings(box_size=box_size, particles=particles, steps=steps)
    geometry = Binning(grid=particles, sets=2, basis_radius=3).in_box(box_size)

    def power(k: np.ndarray) -> np.ndarray:
        return 100 * k**-1.5

    def results(device: Device) -> dict[str, np.ndarray]:
        cosmology = Cosmology(omega_m=0.3, sigma_8=0.8)
        (universe,) = run_simulation(settings, cosmology, power, [0], device)
        cube = reduce_to_cube(universe, geometry, device=device)
        return {
            "positions": np.exp(2j * np.pi / 8.0 * to_host(universe.positions)),  # may wrap apart
            "velocities": to_host(universe.velocities),
            "density": cube.density,
            "spectrum": cube.spectrum.power,
            "projection": np.asarray(cube.coefficients),
        }

    found, expected = results(gpu), results(HOST)
    return {
        name: float(np.linalg.norm(found[name] - wanted) / np.linalg.norm(wanted))
        for name, wanted in expected.items()
    }
