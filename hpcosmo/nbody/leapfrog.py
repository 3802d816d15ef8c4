"""The time steps of a run, and the loop that takes either solver through them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Protocol

import numpy as np

from hpcosmo.compute.devices import copied

# Steps are equal in this power of a: shorter late on, when orbits in halos limit the accuracy.
_SPACING = 4 / 3


class Solver(Protocol):
    positions: np.ndarray
    momenta: np.ndarray

    def find_forces(self, a: float) -> None: ...

    def advance(self, a: float, kicked_from: float, kicked_to: float, a_next: float) -> None:
        """Kick by the forces found at scale factor a, then drift from a to `a_next`."""

    def to_velocities(self, momenta: np.ndarray, a: float) -> None:
        """Turn the momenta, or a copy of them, into peculiar km/s."""


def schedule(
    first: float, outputs: Sequence[float], steps: int, longest: float
) -> list[np.ndarray]:
    """Scale factors from each output to the next.

    Each output takes at least one of the steps, and steps longer than `longest` in ln a are split.
    """
    edges = np.array([first, *outputs]) ** _SPACING
    counts = np.diff(np.round(steps * (edges - edges[0]) / (edges[-1] - edges[0]))).clip(1)
    return [
        _split(np.linspace(start, stop, int(count) + 1) ** (1 / _SPACING), longest)
        for start, stop, count in zip(edges[:-1], edges[1:], counts, strict=True)
    ]


def _split(times: np.ndarray, longest: float) -> np.ndarray:
    parts = [np.geomspace(a, b, int(np.log(b / a) / longest) + 2)[1:] for a, b in pairwise(times)]
    return np.concatenate([times[:1], *parts])


def integrate(
    solver: Solver, legs: list[np.ndarray], after_step: Callable[[], None] = lambda: None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield positions in Mpc/h and peculiar velocities in km/s at the end of each leg."""
    solver.find_forces(legs[0][0])
    for times in legs:
        kicked = a = times[0]
        for a_next in times[1:]:
            midway = (a + a_next) / 2
            solver.advance(a, kicked, midway, a_next)
            solver.find_forces(a_next)
            a, kicked = a_next, midway
            after_step()
        solver.advance(a, kicked, a, a)  # the last half kick, with no drift
        positions, velocities = solver.positions, solver.momenta
        if times is not legs[-1]:
            positions, velocities = copied(positions), copied(velocities)
        solver.to_velocities(velocities, a)
        if times is legs[-1]:
            del solver  # its mesh makes room for whatever the caller does next
        yield positions, velocities
