"""Linear spectra of many cosmologies, from CAMB runs on a lattice of physical densities.

With massless neutrinos, the transfer function in 1/Mpc is set early, by ωc = Ωc h² and ωb = Ωb h²
alone. h and dark energy then only scale it by the growth factor, and n_s tilts it:

    P(k) = T²(k; ωc, ωb) × growth² × A_s (k / pivot)^(n_s − 1)
"""

from functools import lru_cache
from itertools import product

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.cosmology.boltzmann import LOG_K_HORIZON, CambOutput, CambRun
from hpcosmo.cosmology.growth import Growth
from hpcosmo.cosmology.parameters import DEFAULTS, PARAMETERS, Parameters

Node = tuple[float, float]  # ln ωc and ln ωb, in units of the spacing

SPACING = np.array([0.5, 0.35])
_STENCIL = np.arange(-1, 3)  # cubic interpolation, from two nodes on either side
_MOST_BARYONS = 0.3  # of the matter; stronger wiggles change too quickly between nodes
_LARGEST_EARLY_W = -0.5  # dark energy above this w0 + wa changes the transfer function
_PIVOT = 0.05  # 1/Mpc
_EARLY = 1e-3  # a scale factor at which matter dominates
# The parameters that the equation above accounts for. Any other must have its default.
_COVERED = {"omega_m", "sigma_8", "omega_b", "h", "n_s", "w_0", "w_a"}


def nodes_around(cosmology: Parameters) -> dict[Node, float]:
    """The nodes that give this cosmology's spectrum, and their weights; none if they cannot."""
    if (
        any(getattr(cosmology, name) != DEFAULTS[name] for name in PARAMETERS.keys() - _COVERED)
        or cosmology.omega_b > _MOST_BARYONS * cosmology.omega_m
        or cosmology.w_0 + cosmology.w_a > _LARGEST_EARLY_W
    ):
        return {}
    densities = np.array([cosmology.omega_m - cosmology.omega_b, cosmology.omega_b])
    cell, offset = np.divmod(np.log(densities * cosmology.h**2) / SPACING, 1)
    weights = np.vander(offset, len(_STENCIL)) @ np.linalg.inv(np.vander(_STENCIL))
    nodes = product(*(int(first) + _STENCIL for first in cell))
    pairs = zip(nodes, np.outer(*weights).flat, strict=True)
    around: dict[Node, float] = {(int(i), int(j)): weight for (i, j), weight in pairs}
    return around if all(map(_cosmology_at, around)) else {}


def interpolated_output(cosmology: Parameters, k_max: float) -> CambOutput:
    """What a linear `CambRun` at redshift 0 and σ8 = 1 gives. Nodes are run when first needed."""
    nodes = nodes_around(cosmology)
    weights = np.array(list(nodes.values()))
    transfers, horizons = zip(*(transfer_at(node, k_max) for node in nodes), strict=True)
    log_horizon = weights @ horizons + np.log(cosmology.h)
    log_power = weights @ transfers + _log_scaling(cosmology, log_horizon)
    log_sigma_8 = np.log(sigma_8_of(np.exp(LOG_K_HORIZON - log_horizon), np.exp(log_power)))
    total_and_cold = np.tile(log_power - 2 * log_sigma_8, (2, 1, 1))
    return CambOutput(total_and_cold, log_horizon, log_sigma_8)


@lru_cache(maxsize=1024)
def _cosmology_at(node: Node) -> Parameters | None:
    """One with the node's physical densities, and near Ωm = 0.3; none beyond the limits."""
    cold, baryons = np.exp(SPACING * node)
    h = np.clip(np.sqrt((cold + baryons) / 0.3), *PARAMETERS["h"].limits)
    try:
        omega_m, omega_b, h = np.round([(cold + baryons) / h**2, baryons / h**2, h], 10)
        return Parameters(omega_m=omega_m, omega_b=omega_b, h=h, sigma_8=1.0)
    except UserError:
        return None


@lru_cache(maxsize=1024)
def transfer_at(node: Node, k_max: float) -> tuple[np.ndarray, float]:
    """ln T² on LOG_K_HORIZON, and ln of the sound horizon in Mpc."""
    cosmology = _cosmology_at(node)
    assert cosmology is not None
    output = CambRun(cosmology, "linear", 0.0, (1.0,), k_max).output()
    log_power, log_horizon = output.log_power[0, 0] + 2 * output.log_sigma_8, output.log_horizon
    return log_power - _log_scaling(cosmology, log_horizon), log_horizon - np.log(cosmology.h)


def _log_scaling(cosmology: Parameters, log_horizon: np.ndarray) -> np.ndarray:
    """ln(P/T²) on LOG_K_HORIZON, for P in (Mpc/h)³ and the sound horizon in Mpc/h."""
    log_h = np.log(cosmology.h)
    log_k = LOG_K_HORIZON - log_horizon + log_h
    log_growth = -np.log(Growth(cosmology).factors(_EARLY)[0])
    return 3 * log_h + 2 * log_growth + (cosmology.n_s - 1) * (log_k - np.log(_PIVOT))


def sigma_8_of(k: np.ndarray, power: np.ndarray) -> np.ndarray:
    """From spectra at k evenly spaced in ln k, along the last axis."""
    x = 8 * k
    window = 3 * (np.sin(x) - x * np.cos(x)) / x**3
    step = np.log(k[..., 1] / k[..., 0])
    return np.sqrt(step * np.sum(k**3 * power * window**2, axis=-1) / (2 * np.pi**2))
