"""Linear spectra by CAMB as Ωm and σ8 vary, with any other parameters held."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import scipy  # whose parts load at their first use

from hpcosmo.cosmology.boltzmann import LOG_K_HORIZON
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.draws import LinearPower, SharedSpectra, initial_power
from hpcosmo.cosmology.growth import Growth
from hpcosmo.cosmology.linear_table import LinearSpectra
from hpcosmo.cosmology.spectra import Bounds, FixedParameters

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_NODES = 40  # in ln Ωm
_HORIZON = 100.0  # Mpc/h; here it only places the grid in k
_EARLY = 1e-3  # a scale factor at which matter dominates


class LinearFamily:
    """The cold matter's, at one redshift. Making one is collective."""

    def __init__(
        self, fixed: FixedParameters, omega_m: Bounds, redshift: float, comm: Intracomm
    ) -> None:
        self._table = SharedSpectra(fixed, omega_m, redshift).table(comm)
        nodes, a, rows = np.geomspace(*omega_m, _NODES), 1 / (1 + redshift), []
        for node in nodes:
            cosmology = Cosmology(**vars(fixed.at(node)))
            now, early = (Growth(cosmology).factors(when)[0] for when in (a, _EARLY))
            power = self.initial_power(cosmology)(np.exp(LOG_K_HORIZON) / _HORIZON) * now**2
            share = node / a**3 / cosmology.expansion_rate(redshift) ** 2
            rows.append([share, now / early * _EARLY, *np.log(power)])
        self._rows = scipy.interpolate.make_interp_spline(np.log(nodes), rows)

    def initial_power(self, cosmology: Cosmology) -> LinearPower:
        return initial_power(self._table, cosmology)

    def spectra(self, parameters: Mapping[str, np.ndarray]) -> LinearSpectra:
        rows = self._rows(np.log(parameters["omega_m"]))
        log_power = rows[:, 2:] + 2 * np.log(parameters["sigma_8"])[:, None]
        return LinearSpectra(np.full(len(rows), np.log(_HORIZON)), log_power, *rows[:, :2].T)
