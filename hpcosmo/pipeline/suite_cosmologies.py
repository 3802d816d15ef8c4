"""The cosmology and the linear spectrum of each run of a suite."""

from __future__ import annotations

import hashlib
import json
import math
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from hpcosmo.core.errors import UserError, naming
from hpcosmo.cosmology.distributions import Uniform
from hpcosmo.cosmology.draws import (
    AMPLITUDES,
    Draw,
    LinearPower,
    OwnSpectra,
    SharedSpectra,
    excess_seconds,
    initial_power,
)
from hpcosmo.cosmology.prior import Prior
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.suite_settings import Stream, SuiteSettings
from hpcosmo.pipeline.suite_table import SuiteTable

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_IN_ONE_TABLE = ("omega_m", *AMPLITUDES)  # what may vary among spectra that share a table


class SuiteCosmologies:
    """`draws` has one for each simulation, and `fiducial` is that of the covariance runs.

    Making this runs no CAMB. `table_digest` tells one table of parameters from another.
    """

    def __init__(self, settings: SuiteSettings, prior: Prior) -> None:
        self._settings = settings
        self._table = _read_table(settings, prior)
        table_rows = self._table.rows if self._table else [{}]
        rows = _chosen_rows(settings, table_rows) if self._table else None
        self.table_digest = _digest(rows) if rows else None
        self.draws = prior.draw(settings.simulations, [settings.seed, Stream.COSMOLOGY], rows)

        columns = {name: [row[name] for row in table_rows] for name in table_rows[0]}
        middle = prior.medians({name: median(values) for name, values in columns.items()})
        others = {name: value for name, value in middle.items() if name not in _IN_ONE_TABLE}
        fiducial = {"omega_m": settings.fiducial_omega_m, "sigma_8": settings.fiducial_sigma_8}
        with naming("suite.fiducial_omega_m and fiducial_sigma_8"):
            self.fiducial = Draw.of(others | fiducial)

        entries = prior.entries(table_rows[0])
        omega_m = [draw.cosmology.omega_m for draw in (*self.draws, self.fiducial)]
        if isinstance(entries["omega_m"], Uniform):
            omega_m += [entries["omega_m"].low, entries["omega_m"].high]
        fixed = FixedParameters(**others)
        bounds = max(min(omega_m), fixed.least_omega_m), max(omega_m)
        self._shared = SharedSpectra(fixed, bounds, self._last_redshift(self.fiducial))
        self._shared_table: SpectrumTable | None = None

        varying = {name for name, entry in entries.items() if not isinstance(entry, float)}
        varying |= {name for name, values in columns.items() if len(set(values)) > 1}
        # With neutrinos a spectrum is taken at the last output, which an age ties to Ωm.
        is_wide = varying - set(_IN_ONE_TABLE) or (settings.ages and others["m_nu"])
        quick = settings.quick_spectra
        self._quick = self.draws[0].derived != "sigma_8" if quick is None else quick
        self._own = self._own_spectra() if is_wide else None

    @property
    def camb_seconds(self) -> float:
        """The rough cost on one core, with nothing in the cache."""
        cosmologies, outputs = {draw.cosmology for draw in self.draws}, self._settings.outputs
        at_outputs = sum(excess_seconds(cosmology, outputs) for cosmology in cosmologies)
        return (self._own or self._shared).seconds + at_outputs

    def prepare(self, comm: Intracomm) -> None:
        """Make the table that all the runs share, if one serves them all. Collective."""
        if self._table:
            on_root(comm, self._table.require_one_amplitude)
        if not self._own:
            self._shared_table = table = self._shared.table(comm)
            self.draws = [draw.solved(table) for draw in self.draws]

    def solve(self, draw: Draw) -> tuple[Draw, LinearPower]:
        """A draw with both amplitudes exact, and its initial spectrum. It may run CAMB."""
        if self._own and (self._quick or draw is not self.fiducial):
            table = self._own.table(draw.cosmology, self._last_redshift(draw))
        else:
            table = self._shared_table or self._shared.table()
        exact = draw.solved(table)
        return exact, initial_power(table, exact.cosmology)

    def _own_spectra(self) -> OwnSpectra:
        settings = self._settings
        finest = max(run.particles for run in settings.typical_runs)
        k_corner = math.sqrt(3) * math.pi * finest / settings.box_size  # of the initial modes
        cosmologies = [draw.cosmology for draw in (*self.draws, self.fiducial)]
        return OwnSpectra(cosmologies, k_corner if self._quick else None)

    def _last_redshift(self, draw: Draw) -> float:
        """It matters only with neutrinos."""
        return self._settings.output_redshifts(draw.cosmology)[-1] if draw.cosmology.m_nu else 0.0


def _read_table(settings: SuiteSettings, prior: Prior) -> SuiteTable | None:
    if settings.params is None:
        return None
    outputs = settings.redshifts or [settings.redshift]
    redshift = outputs[0] if settings.outputs == 1 and not settings.ages else None
    table = SuiteTable(Path(settings.params), prior, settings.ignore_columns or (), redshift)
    if settings.simulations > len(table.rows) and not settings.random_rows:
        raise UserError(
            f"{settings.params}: has {len(table.rows)} rows, and suite.simulations is "
            f"{settings.simulations}; lower that, or set suite.random_rows = true to repeat rows"
        )
    return table


def _chosen_rows(settings: SuiteSettings, rows: list[dict[str, float]]) -> list[dict[str, float]]:
    order = np.arange(len(rows))
    if settings.random_rows:
        order = np.random.default_rng([settings.seed, Stream.ROWS]).permutation(order)
    return [rows[index] for index in np.resize(order, settings.simulations)]


def _digest(rows: list[dict[str, float]]) -> str:
    """Rounded, as converted columns differ in their last digits between machines."""
    text = json.dumps([{name: f"{value:.10g}" for name, value in row.items()} for row in rows])
    return hashlib.sha256(text.encode()).hexdigest()[:16]
