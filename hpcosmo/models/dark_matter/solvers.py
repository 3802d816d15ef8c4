"""The settings in which accurate N-body codes differ, as variables of order 1."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from hpcosmo.nbody.settings import SimulationSettings

_TYPICAL_GROWTH = 3.5  # e-folds since the start


class Solver(NamedTuple):
    """Each is one value, or an array of them."""

    initial_redshift: np.ndarray | float
    sphere: np.ndarray | float  # 1 if the initial modes end at the Nyquist sphere, 0 for the cube
    softening: np.ndarray | float  # over the particles' spacing
    steps: np.ndarray | float

    @classmethod
    def of(cls, settings: SimulationSettings) -> Solver:
        softening = settings.softening_length * settings.particles / settings.box_size
        sphere = float(settings.initial_cutoff is not None)
        return cls(settings.initial_redshift, sphere, softening, settings.steps)

    def lattice_lag(self, growth: np.ndarray) -> np.ndarray:
        """A lattice falls behind a fluid by the same share in each e-fold of growth.

        `growth` is the linear growth factor, scaled to equal a at early times.
        """
        return np.log(growth * (1 + self.initial_redshift)) - _TYPICAL_GROWTH

    def variables(self, growth: np.ndarray, spacing: float) -> tuple[np.ndarray | float, ...]:
        """For a `spacing` in cells. The lattice's effects go as its square."""
        return (
            spacing**2 * self.lattice_lag(growth),
            spacing**2 * (2 * self.sphere - 1),
            2 * (1 - spacing**2),
            30 * (self.softening * spacing - 0.06),
            1 - 80 / self.steps,
        )


HIGHEST_POWERS = (3, 1, 3, 2, 1)  # of those variables

TYPICAL = Solver(initial_redshift=60.0, sphere=0.5, softening=0.04, steps=200.0)


def draw_solvers(
    start: np.ndarray, sphere: np.ndarray, softening: np.ndarray, steps: np.ndarray
) -> Solver:
    """The prior on a snapshot's code, from uniform numbers."""
    return Solver(
        initial_redshift=17 * (210 / 17) ** start,
        sphere=sphere.round(),
        softening=0.015 * 6**softening,
        steps=80 / (0.1 + 0.9 * steps),
    )
