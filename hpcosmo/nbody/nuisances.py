"""Drawing a solver's settings at random, so that estimators learn to ignore them."""

from typing import Any, NamedTuple

import numpy as np

from hpcosmo.nbody.settings import SimulationSettings


class Family(NamedTuple):
    """A kind of run. Numbers are multiples of the suite's own settings; ranges are log-uniform."""

    name: str
    solver: str
    particles: float
    mesh: float
    steps: tuple[float, float]
    start: tuple[float, float]  # of the initial redshift


# COLA's first step magnifies the lattice's own forces, the more the earlier it starts; and they
# beat with a mesh that is no multiple of the lattice. So it starts late, on such multiples.
_FINE = Family("fine mesh", "cola", 1, 1, (0.8, 1.8), (0.45, 1.1))
_COARSE = _FINE._replace(name="coarse mesh", mesh=1 / 2)
_DENSE_FINE = Family("dense, fine mesh", "cola", 5 / 4, 5 / 4, (0.8, 1.25), (0.45, 0.8))
_DENSE_COARSE = _DENSE_FINE._replace(name="dense, coarse mesh", particles=3 / 2, mesh=3 / 4)
_P3M = Family("p3m", "p3m", 1, 1, (1.25, 3), (0.8, 5))
_ONLY_P3M = _P3M._replace(steps=(0.7, 1.4))

# Simulations take these in turn.
_ROTA = (_FINE, _COARSE, _P3M, _DENSE_COARSE, _FINE, _COARSE, _DENSE_FINE)
_SHORT_REACH = 3.5  # cells
_LEAST_MESH = 8
_LARGEST_OFFSET = 16  # cells


def families(base: SimulationSettings) -> tuple[Family, ...]:
    return _ROTA if base.solver == "cola" else (_ONLY_P3M,)


def family_of(base: SimulationSettings, index: int) -> Family:
    return families(base)[index % len(families(base))]


def typical_settings(base: SimulationSettings, family: Family) -> SimulationSettings:
    """The family's sizes, and its mean number of steps."""
    changes: dict[str, Any] = {
        "solver": family.solver,
        "particles": 2 * round(base.particles * family.particles / 2),
        "mesh": max(_LEAST_MESH, 2 * round(base.force_mesh * family.mesh / 2)),
        "steps": max(1, round(base.steps * np.mean(family.steps))),
    }
    if family.solver != base.solver:
        changes["pair_reach"] = _SHORT_REACH
    return base.model_copy(update=changes)


def draw_settings(
    base: SimulationSettings, family: Family, rng: np.random.Generator
) -> SimulationSettings:
    """Options that `base` sets, such as its sharpening, stay as they are."""
    low, high = np.log([family.steps, family.start]).T
    steps, start = np.exp(rng.uniform(low, high))
    options = {
        "sharpening": rng.uniform(0.3, 1.3),
        "lattice_offset": tuple(rng.uniform(0, _LARGEST_OFFSET, 3)),
        # Some codes fill the cube of initial modes, and others only the sphere within it.
        "initial_cutoff": 1.0 if rng.random() < 1 / 3 else None,
        # Plain particle-mesh codes often take their first gradients from the mesh too.
        "initial_differences": True if rng.random() < 1 / 2 and family is _COARSE else None,
    }
    changes = {name: value for name, value in options.items() if getattr(base, name) is None}
    changes["steps"] = max(1, round(base.steps * steps))
    if not (base.redshift or base.redshifts or base.ages) or start > 1:
        changes["initial_redshift"] = min(base.initial_redshift * start, 1000)
    return typical_settings(base, family).model_copy(update=changes)
