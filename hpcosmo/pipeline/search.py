"""The search stage: the Ωm and σ8 whose simulation best matches a snapshot's spectrum."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import check_stamp, stamp, write_json
from hpcosmo.core.progress import log
from hpcosmo.core.settings import Settings, require_same_settings
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable
from hpcosmo.dataset.cubes import reduce_to_cube
from hpcosmo.dataset.geometry import Binning
from hpcosmo.estimators.likelihood.bands import Bands
from hpcosmo.nbody.settings import EvenSize, SimulationSettings
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.resources import require_memory
from hpcosmo.parallel.sharing import map_over_ranks
from hpcosmo.parallel.teams import Team
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.surrogate import Surrogate, sobol_points
from hpcosmo.snapshots.headers import header_of
from hpcosmo.snapshots.snapshot import Snapshot
from hpcosmo.statistics.spectrum import MIN_MESH

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

FORMAT_VERSION = 1

_NAMES = ("omega_m", "sigma_8")
_FIRST_POINTS = 5  # from a Sobol design
_BANDS = 12
_SOLVER_ERROR = 0.01  # of a band's power
_MOST_PARTICLES = 256  # per side, by default


class SearchSettings(Settings):
    omega_m: tuple[PositiveFloat, PositiveFloat] = (0.15, 0.5)
    sigma_8: tuple[PositiveFloat, PositiveFloat] = (0.55, 1.1)
    omega_b: float | None = None  # these three are the header's, or else the presets'
    h: float | None = None
    n_s: float | None = None
    particles: EvenSize | None = None  # per side; by default the snapshot's
    steps: int = Field(default=20, ge=1, le=10_000)
    seed: NonNegativeInt = 0
    fixed_amplitude: bool = True


class Search:
    """Every simulation has the same phases, so the misfit is smooth. Methods are collective."""

    def __init__(self, snapshot: Snapshot, settings: SearchSettings, comm: Intracomm) -> None:
        self._settings, self._comm, entry = settings, comm, header_of(snapshot)
        given = entry.parameters | settings.as_dict()
        self._fixed = FixedParameters(
            **{n: given[n] for n in ("h", "n_s", "omega_b") if n in given}
        )
        self._bounds = np.log([sorted(settings.omega_m), sorted(settings.sigma_8)]).T
        for corner in (0, 1):
            self._cosmology(np.full(2, corner))
        sampling = entry.ready_grid[0] if entry.ready_grid else entry.particles ** (1 / 3)
        side = settings.particles or min(2 * round(sampling / 2), _MOST_PARTICLES)
        options = settings.model_dump(include={"steps", "fixed_amplitude"})
        options |= {
            "box_size": entry.box_size,
            "particles": side,
            "redshift": snapshot.redshift or 0,
        }
        self._simulation = SimulationSettings.checked(options, snapshot.path)
        require_memory("the search", self._simulation.peak_bytes, comm)
        mesh = entry.ready_grid[0] if entry.ready_grid else max(side, MIN_MESH)
        self._geometry = Binning(grid=mesh).in_box(entry.box_size)
        spectrum = reduce_to_cube(snapshot, self._geometry, Team(comm)).spectrum
        k_max = min(0.5, np.pi / 2 * min(side, sampling) / entry.box_size)
        self._bands = Bands(spectrum.k, spectrum.modes, entry.box_size, k_max, _BANDS)
        self._observed = np.log(self._bands.average(spectrum.power))
        self._table = SpectrumTable(self._fixed, tuple(np.exp(self._bounds[:, 0])), comm=comm)

    def parameters(self, point: np.ndarray) -> dict[str, float]:
        values = np.exp(self._bounds[0] + point * (self._bounds[1] - self._bounds[0]))
        return dict(zip(_NAMES, values.tolist(), strict=True))

    def residuals(self, point: np.ndarray) -> np.ndarray:
        """Of one simulation's ln P in bands, over their errors. Not collective."""
        power = partial(self._table.power, **self.parameters(point))
        (universe,) = run_simulation(
            self._simulation, self._cosmology(point), power, [self._settings.seed]
        )
        found = self._bands.average(reduce_to_cube(universe, self._geometry).spectrum.power)
        return (np.log(found) - self._observed) / np.sqrt(1 / self._bands.modes + _SOLVER_ERROR**2)

    def run(self, path: Path, simulations: int) -> dict[str, Any]:
        """Add batches to the record at `path` until it has that many simulations, and give it."""
        comm, seed = self._comm, self._settings.seed
        with exclusive(path, comm):
            points, residuals = on_root(comm, lambda: self._resume(path))
            while len(points) < simulations:
                count = min(comm.size, simulations - len(points))
                if len(points) < _FIRST_POINTS:
                    batch = sobol_points(len(points) + count, len(_NAMES), seed)[len(points) :]
                else:
                    batch = on_root(comm, partial(_propose, points, residuals, seed, count))
                found = map_over_ranks(comm, list(batch), self.residuals, "search")
                points, residuals = np.vstack([points, batch]), np.vstack([residuals, found])
                on_root(comm, partial(self._save, path, points, residuals))
                log.info("%d simulations, least χ² %.4g", len(points), (residuals**2).sum(1).min())
            return on_root(comm, lambda: json.loads(path.read_text()))

    def _cosmology(self, point: np.ndarray) -> Cosmology:
        fixed, varied = self._fixed, self.parameters(point)
        return Cosmology(
            **varied, omega_b=fixed.baryons(varied["omega_m"]), h=fixed.values["h"], n_s=fixed.values["n_s"]
        )

    def _resume(self, path: Path) -> tuple[np.ndarray, np.ndarray]:
        if not path.exists():
            return np.empty((0, len(_NAMES))), np.empty((0, len(self._observed)))
        try:
            record = json.loads(path.read_text())
            settings, observed = record["search"], record["observed"]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{path}: is no record of a search; choose another output") from None
        check_stamp(path, record, FORMAT_VERSION)
        require_same_settings(path, settings, self._settings.as_dict())
        if len(observed) != len(self._observed) or not np.allclose(
            observed, self._observed, 0, 1e-4
        ):
            raise UserError(f"{path}: is the search of another snapshot; choose another output")
        return np.array(record["points"]), np.array(record["residuals"])

    def _save(self, path: Path, points: np.ndarray, residuals: np.ndarray) -> None:
        misfits = (residuals**2).sum(axis=1)
        runs = [
            self.parameters(p) | {"chi_squared": x} for p, x in zip(points, misfits, strict=True)
        ]
        best = points[misfits.argmin()]
        if len(points) >= _FIRST_POINTS:
            best = Surrogate(points, residuals, self._settings.seed).best()
        edges = np.minimum(best, 1 - best) < 0.005
        record = {
            "best": self.parameters(best),
            "at_bound": [name for name, edge in zip(_NAMES, edges, strict=True) if edge],
            "best_simulation": runs[misfits.argmin()],
            "simulations": runs,
            "search": self._settings.as_dict(),
            "observed": self._observed,
            "points": points,
            "residuals": residuals,
        }
        write_json(path, stamp(FORMAT_VERSION) | record)


def _propose(points: np.ndarray, residuals: np.ndarray, seed: int, count: int) -> np.ndarray:
    return Surrogate(points, residuals, seed).propose(count)
