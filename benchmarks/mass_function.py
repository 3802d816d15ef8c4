"""Friends-of-friends halos of one default P³M run, beside the fit of Watson et al. 2013."""

import numpy as np
from harness import COSMOLOGY

import hpcosmo
from hpcosmo.cosmology.growth import CRITICAL_DENSITY

BOX_SIZE, PARTICLES = 128.0, 128
DENSITY = 1e10 * CRITICAL_DENSITY * COSMOLOGY.omega_m
EDGES = np.array([50, 100, 200, 400, 800, 1600, 6400])  # in particles


def expected_halos(low: float, high: float) -> float:
    """Their universal fit, for a linking length of 0.2."""
    masses, k = np.geomspace(low, high, 60), np.geomspace(1e-4, 100, 4000)
    x = np.outer(np.cbrt(3 * masses / (4 * np.pi * DENSITY)), k)
    variances = k**3 * COSMOLOGY.linear_power(k) * (3 * (np.sin(x) - x * np.cos(x)) / x**3) ** 2
    sigma = np.sqrt(np.trapezoid(variances, np.log(k)) / (2 * np.pi**2))
    multiplicity = 0.282 * ((1.406 / sigma) ** 2.163 + 1) * np.exp(-1.210 / sigma**2)
    return BOX_SIZE**3 * np.trapezoid(multiplicity * DENSITY / masses, -np.log(sigma))


if __name__ == "__main__":
    universe = hpcosmo.simulate(
        COSMOLOGY, BOX_SIZE, PARTICLES, 1, solver="p3m", fixed_amplitude=True
    )
    mass = DENSITY * BOX_SIZE**3 / PARTICLES**3
    halos = hpcosmo.find_halos(universe.positions, BOX_SIZE)  # whose masses then count the members
    # The fit is for masses with Warren's correction of the groups' discreteness.
    counts = np.histogram(halos.masses * (1 - halos.masses**-0.6), EDGES)[0]
    for low, high, count in zip(EDGES, EDGES[1:], counts, strict=False):
        ratio = count / expected_halos(low * mass, high * mass)
        error = ratio / count**0.5
        print(f"{low} to {high} particles: {count} halos, {ratio:.2f} ± {error:.2f} of the fit")
