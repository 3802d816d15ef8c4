"""Kicks and drifts scaled by the growth factor D, as in FastPM (Feng et al. 2016).

Linear growth is then exact at any step size, and short steps are the ordinary leapfrog.
"""

from hpcosmo.cosmology.growth import Growth


def kick_factor(growth: Growth, a: float, start: float, stop: float) -> float:
    """Δp / g between two scale factors, for the field g that was found at a."""
    return (growth.momenta(stop)[0] - growth.momenta(start)[0]) / growth.factors(a)[0]


def drift_factor(growth: Growth, start: float, stop: float) -> float:
    """Δx / p between two scale factors, for the momentum p halfway between them."""
    midway = growth.momenta((start + stop) / 2)[0]
    return (growth.factors(stop)[0] - growth.factors(start)[0]) / midway
