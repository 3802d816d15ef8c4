"""The simulations behind the shipped model. A longer suite begins with a shorter one's runs.

Boxes of several sizes give the summaries' mean and covariance. A twin repeats a box's cosmology and
phases with other settings, so their difference has little noise.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import qmc

from hpcosmo.models.dark_matter.ranges import RANGES
from hpcosmo.nbody.settings import SimulationSettings

REDSHIFTS = [2.1, 1.45, 0.9, 0.5, 0.2, 0.0]
_SEED = 1711
# A little wider than the model's range, which keeps that away from the edge of the fit.
_COSMOLOGIES = {name: RANGES[name] for name in ("omega_m", "omega_b", "h", "n_s")}
_COSMOLOGIES["sigma_8"] = (0.56, 1.06)
_SPACINGS = (0.85, 2.12)  # Mpc/h

_BOXES = {32: 200, 48: 500, 64: 450, 128: 140, 192: 24}  # how many, by particles a side
_START_TWINS, _ACCURATE_TWINS, _MESH_TWINS = 450, 110, 450  # of the first 64³ boxes
_DENSE_TWINS = 140  # of the first 48³ boxes
_DENSE_SIDES = (60, 96, 72, 54, 80, 64, 96, 72, 60, 80, 64, 144)  # in turn
_WIDE_PAIRS = 160
_LIGHT_PAIRS, _LIGHT = 64, (0.1, 0.18)  # more, at the Ωm where baryon wiggles are strongest

# The wide boxes, which give P(k) its volume. Coarse twins tie their solver to P³M.
_WIDE_SPACING, _WIDE_SIDE, _WIDE_STEPS = 4.0, 128, 16


class Run(NamedTuple):
    kind: str  # "box", "wide", or a twin: "start", "accurate", "dense", "mesh" or "coarse"
    group: str  # shared by a box and its twins, and by a wide pair
    parameters: dict[str, float]
    settings: SimulationSettings
    seed: tuple[int, ...]
    cells: int  # a side, of the grid that is summarised

    @property
    def name(self) -> str:
        return f"{self.group}-{self.kind}" + "-inverted" * self.settings.invert_phases


def design(share: float = 1.0) -> list[Run]:
    """`share` multiplies the number of runs of every kind. The kinds come evenly mixed."""
    placed = []
    for side, count in _BOXES.items():
        for index, point in enumerate(_sobol_points(round(share * count), side)):
            placed += [(index / count, run) for run in _box_and_twins(side, index, point, share)]
    for index, point in enumerate(_sobol_points(round(share * _WIDE_PAIRS), 0)):
        pair = _wide_pair(f"wide-{index}", (_SEED, 0, index), _cosmology(point))
        placed += [(index / _WIDE_PAIRS, run) for run in pair]
    for index, point in enumerate(_sobol_points(round(share * _LIGHT_PAIRS), 1)):
        omega_m = float(_LIGHT[0] + point[0] ** 2 * (_LIGHT[1] - _LIGHT[0]))
        pair = _wide_pair(
            f"light-{index}", (_SEED, 1, index), _cosmology(point) | {"omega_m": omega_m}
        )
        placed += [(index / _LIGHT_PAIRS, run) for run in pair]
    return [run for _, run in sorted(placed, key=lambda one: one[0])]


def _sobol_points(count: int, stream: int) -> np.ndarray:
    """For the cosmology and the spacing."""
    sequence = qmc.Sobol(len(_COSMOLOGIES) + 1, seed=_SEED + stream)
    return sequence.random_base2(count.bit_length())[:count]


def _cosmology(point: np.ndarray) -> dict[str, float]:
    ranges = zip(_COSMOLOGIES.items(), point, strict=False)
    return {name: float(low + x * (high - low)) for (name, (low, high)), x in ranges}


def _box_and_twins(side: int, index: int, point: np.ndarray, share: float) -> Iterator[Run]:
    seed = (_SEED, side, index)
    rng = np.random.default_rng([*seed, 0])
    box_size = side * _SPACINGS[0] * (_SPACINGS[1] / _SPACINGS[0]) ** point[-1]
    if side >= 64:  # so that the coarse twin has an even number of particles a side
        box_size = 2 * _WIDE_SPACING * round(box_size / (2 * _WIDE_SPACING))
    spacing = box_size / side
    shared: dict[str, Any] = {"box_size": box_size, "particles": side, "redshifts": REDSHIFTS}
    if side == 48:
        shared["phases_of"] = max(_DENSE_SIDES)
    p3m = shared | {"solver": "p3m", "steps": 80, "pair_reach": 4.0} | _start(rng)
    p3m["softening"] = spacing * _log_uniform(rng, 1 / 25, 1 / 10)

    def run(kind: str, options: dict[str, Any], cells: int = side) -> Run:
        settings = SimulationSettings(**options)
        return Run(kind, f"{side}-{index}", _cosmology(point), settings, seed, cells)

    yield run("box", p3m)
    if side >= 64:
        coarse = round(box_size / _WIDE_SPACING)
        options = {"particles": coarse, "phases_of": side, "steps": _WIDE_STEPS}
        yield run("coarse", shared | options, 2 * coarse)
    if side == 48 and index < share * _DENSE_TWINS:
        dense = _DENSE_SIDES[index % len(_DENSE_SIDES)]
        yield run("dense", p3m | {"particles": dense} | _start(rng))
    if side != 64:
        return
    other_start, mesh_solver = _start(rng), _mesh_solver(rng, side)
    if index < share * _START_TWINS:
        yield run("start", p3m | other_start)
    if index < share * _MESH_TWINS:
        yield run("mesh", shared | mesh_solver)
    if index < share * _ACCURATE_TWINS:
        accurate = {
            "steps": round(_log_uniform(rng, 140, 450)),
            "pair_reach": rng.uniform(5, 7),
            "softening": spacing * _log_uniform(rng, 1 / 50, 1 / 12),
        }
        yield run("accurate", p3m | accurate)


def _wide_pair(group: str, seed: tuple[int, ...], cosmology: dict[str, float]) -> Iterator[Run]:
    for inverted in (False, True):
        settings = SimulationSettings(
            box_size=_WIDE_SIDE * _WIDE_SPACING,
            particles=_WIDE_SIDE,
            steps=_WIDE_STEPS,
            redshifts=REDSHIFTS,
            fixed_amplitude=True,
            invert_phases=inverted,
        )
        yield Run("wide", group, cosmology, settings, seed, 2 * _WIDE_SIDE)


def _start(rng: np.random.Generator) -> dict[str, Any]:
    """Codes start at many redshifts, with the cube of initial modes or the sphere within it."""
    return {
        "initial_redshift": _log_uniform(rng, 15, 220),
        "initial_cutoff": 1.0 if rng.random() < 1 / 2 else None,
    }


def _mesh_solver(rng: np.random.Generator, side: int) -> dict[str, Any]:
    """A particle-mesh code. Version 1 has the plain Green's function that other such codes use."""
    return {
        "mesh": side * int(rng.choice([1, 1, 2, 2, 2, 3])),
        "steps": round(_log_uniform(rng, 8, 40)),
        "initial_redshift": _log_uniform(rng, 9, 24),
        "solver_version": int(rng.choice([1, 2])),
        "sharpening": rng.uniform(0, 1.3),
        "lattice_offset": tuple(rng.uniform(0, 1, 3)),
        "initial_cutoff": 1.0 if rng.random() < 1 / 3 else None,
        "initial_differences": True if rng.random() < 1 / 4 else None,
    }


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
