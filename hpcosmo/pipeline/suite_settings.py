"""What defines a suite of simulations, apart from its prior."""

from pydantic import Field, NonNegativeInt

from hpcosmo.nbody import nuisances
from hpcosmo.nbody.settings import SimulationSettings


class SuiteSettings(SimulationSettings):
    simulations: int = Field(default=500, ge=1, le=1_000_000)
    seed: NonNegativeInt = 1
    vary_solver: bool = True  # draw each run's solver and settings around the ones above
    # Further runs at one cosmology, for the likelihood's covariance.
    covariance_runs: int = Field(default=20, ge=0, le=1_000_000)
    fiducial_omega_m: float = 0.273
    fiducial_sigma_8: float = 0.812

    @property
    def typical_runs(self) -> list[SimulationSettings]:
        """Runs that cost what the suite's do, in their proportions."""
        if not self.vary_solver:
            return [self]
        return [nuisances.typical_settings(self, one) for one in nuisances.families(self)]
