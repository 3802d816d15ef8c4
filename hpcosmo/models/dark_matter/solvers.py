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
    # Each is 1 in most of the suite and 0 in an exact code. Other codes' may have either sign.
    step_error: np.ndarray | float  # 40 over the steps of the long-range force
    mesh_error: np.ndarray | float  # (2 spacings over the reach of the pair forces)²

    @classmethod
    def of(cls, settings: SimulationSettings) -> Solver:
        spacing = settings.box_size / settings.particles
        return cls(
            initial_redshift=settings.initial_redshift,
            sphere=float(settings.initial_cutoff is not None),
            softening=settings.softening_length / spacing,
            step_error=40 / settings.mesh_steps,
            mesh_error=(2 * spacing / (settings.reach * settings.cell_size)) ** 2,
        )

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
            2 * (1 - self.step_error),
            2 * (1 - self.mesh_error) * spacing**2,
        )


HIGHEST_POWERS = (3, 1, 3, 2, 1, 1)  # of those variables

TYPICAL = Solver(initial_redshift=60.0, sphere=0.5, softening=0.04, step_error=0.4, mesh_error=0.3)


def draw_solvers(
    start: np.ndarray,
    sphere: np.ndarray,
    softening: np.ndarray,
    steps: np.ndarray,
    mesh: np.ndarray,
) -> Solver:
    """The prior on a snapshot's code, from uniform numbers."""
    return Solver(
        initial_redshift=17 * (210 / 17) ** start,
        sphere=sphere.round(),
        softening=0.015 * 6**softening,
        step_error=steps,
        mesh_error=1.4 * mesh - 0.4,
    )
