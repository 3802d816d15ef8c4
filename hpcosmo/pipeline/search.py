"""The search stage: the Ωm and σ8 whose simulation best matches a snapshot's spectrum."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from hpcosmo.core import upgrades
from hpcosmo.core.errors import UserError, naming
from hpcosmo.core.files import check_stamp, stamp, write_json
from hpcosmo.core.progress import log
from hpcosmo.core.settings import Settings, require_same_settings
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.cosmology.draws import SharedSpectra, initial_power
from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.dataset.cubes import reduce_to_cube
from hpcosmo.dataset.geometry import Binning
from hpcosmo.estimators.likelihood.bands import Bands
from hpcosmo.nbody.settings import NEWEST_SOLVER, EvenSize, SimulationSettings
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

FORMAT_VERSION = 2

Record = dict[str, Any]  # as in the JSON file

_NAMES = ("omega_m", "sigma_8")
_FIRST_POINTS = 5  # from a Sobol design
_BANDS = 12
_SOLVER_ERROR = 0.01  # of a band's power
_MOST_PARTICLES = 256  # per side, by default
_LARGEST_RECORD = 10**7  # bytes


class SearchSettings(Settings):
    omega_m: tuple[PositiveFloat, PositiveFloat] = (0.15, 0.5)
    sigma_8: tuple[PositiveFloat, PositiveFloat] = (0.55, 1.1)
    particles: EvenSize | None = None  # per side; by default the snapshot's
    steps: int = Field(default=20, ge=1, le=10_000)
    seed: NonNegativeInt = 0
    fixed_amplitude: bool = True
    solver_version: Literal[1, 2] = NEWEST_SOLVER  # a search that has begun keeps its own


class Search:
    """Every simulation has the same phases, so the misfit is smooth. Methods are collective.

    A point is (ln Ωm, ln σ8), scaled so that the ranges are the unit square. The other parameters
    and the redshift are the snapshot's, or else their defaults.
    """

    def __init__(self, snapshot: Snapshot, settings: SearchSettings, comm: Intracomm) -> None:
        self._settings, self._comm, header = settings, comm, header_of(snapshot)
        self._fixed = FixedParameters.from_stated(snapshot.path, header.parameters)
        self._bounds = np.log([sorted(settings.omega_m), sorted(settings.sigma_8)]).T
        with naming("the ranges of the search"):
            for omega_m, sigma_8 in zip(settings.omega_m, settings.sigma_8, strict=True):
                self._fixed.at(omega_m, sigma_8)

        box_size, redshift = header.box_size, header.parameters.get("redshift", 0.0)
        sampling = header.ready_grid[0] if header.ready_grid else header.particles ** (1 / 3)
        side = settings.particles or min(2 * round(sampling / 2), _MOST_PARTICLES)
        options = settings.model_dump(include={"steps", "fixed_amplitude", "solver_version"})
        options |= {"box_size": box_size, "particles": side, "redshift": redshift}
        self._simulation = SimulationSettings.checked(options, snapshot.path)
        require_memory("the search", self._simulation.peak_bytes, comm)
        self._held_fixed = self._fixed.values | {"redshift": redshift, "box_size": box_size}
        self._digest = on_root(comm, lambda: snapshot.digest)

        mesh = header.ready_grid[0] if header.ready_grid else max(side, MIN_MESH)
        self._geometry = Binning(grid=mesh).in_box(box_size)
        spectrum = reduce_to_cube(snapshot, self._geometry, Team(comm)).spectrum
        k_max = min(0.5, np.pi / 2 * min(side, sampling) / box_size)
        self._bands = Bands(spectrum.k, spectrum.modes, box_size, k_max, _BANDS)
        self._observed = np.log(self._bands.average(spectrum.power))
        self._table = SharedSpectra(self._fixed, tuple(np.exp(self._bounds[:, 0])), redshift).table(
            comm
        )

    def parameters(self, point: np.ndarray) -> dict[str, float]:
        values = np.exp(self._bounds[0] + point * (self._bounds[1] - self._bounds[0]))
        return dict(zip(_NAMES, values.tolist(), strict=True))

    def residuals(self, point: np.ndarray) -> np.ndarray:
        """Of one simulation's ln P in bands, over their errors. Not collective."""
        cosmology = Cosmology(**vars(self._fixed.at(**self.parameters(point))))
        power, seed = initial_power(self._table, cosmology), [self._settings.seed]
        (universe,) = run_simulation(self._simulation, cosmology, power, seed)
        found = self._bands.average(reduce_to_cube(universe, self._geometry).spectrum.power)
        return (np.log(found) - self._observed) / np.sqrt(1 / self._bands.modes + _SOLVER_ERROR**2)

    def run(self, path: Path | None, simulations: int) -> Record:
        """Add batches to the record at `path`, if any, until it has that many simulations."""
        comm = self._comm
        if path is None or on_root(comm, lambda: path.is_char_device() or path.is_fifo()):
            record = self._extend(None, simulations, lambda record: None)
            if path:
                on_root(comm, partial(write_json, path, record))
            return record
        with exclusive(path, comm):
            begun = on_root(comm, partial(self._read_record, path))
            if begun:
                self._keep_solver(begun["search"]["solver_version"])
            return self._extend(begun, simulations, partial(write_json, path))

    def _extend(
        self, record: Record | None, simulations: int, save: Callable[[Record], None]
    ) -> Record:
        comm, seed = self._comm, self._settings.seed
        points = np.reshape(record["points"] if record else [], (-1, len(_NAMES)))
        residuals = np.reshape(record["residuals"] if record else [], (-1, len(self._observed)))
        while record is None or len(points) < simulations:
            count = min(comm.size, simulations - len(points))
            if len(points) < _FIRST_POINTS:
                batch = sobol_points(len(points) + count, len(_NAMES), seed)[len(points) :]
            else:
                batch = on_root(comm, partial(_propose, points, residuals, seed, count))
            found = map_over_ranks(comm, list(batch), self.residuals, "search")
            points, residuals = np.vstack([points, batch]), np.vstack([residuals, found])
            record = on_root(comm, partial(self._record, points, residuals))
            on_root(comm, partial(save, record))
            log.info("%d simulations, least χ² %.4g", len(points), (residuals**2).sum(1).min())
        return record

    def _read_record(self, path: Path) -> Record | None:
        """The record so far. Any other file is refused, and so is another search's record."""
        if not path.exists():
            return None
        try:
            with path.open("rb") as file:
                record = json.loads(file.read(_LARGEST_RECORD))
            check_stamp(path, record, FORMAT_VERSION)
            settings = upgrades.search_settings(record["search"], record["format_version"])
            observed, points, residuals = (
                np.array(record[key], float) for key in ("observed", "points", "residuals")
            )
            first_point, first_residuals = points[0], residuals[0]
        except UserError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UserError(f"{path}: is no record of a search; choose another output") from None
        self._keep_solver(settings["solver_version"])
        self._settings.require_same(path, settings)
        require_same_settings(path, record.get("held_fixed", self._held_fixed), self._held_fixed)
        same = record.get("digest", self._digest) == self._digest and _close(
            observed, self._observed, 1e-4
        )
        if same and "held_fixed" not in record:  # format 1 does not say, but its first run shows it
            same = _close(first_residuals, self.residuals(first_point), 0.02)
        if not same:
            raise UserError(
                f"{path}: is the search of another snapshot, or with other parameters held fixed; "
                "choose another output"
            )
        return {"held_fixed": self._held_fixed} | record | {"search": settings}

    def _keep_solver(self, version: int) -> None:
        change = {"solver_version": version}
        self._settings = self._settings.model_copy(update=change)
        self._simulation = self._simulation.model_copy(update=change)

    def _record(self, points: np.ndarray, residuals: np.ndarray) -> Record:
        misfits = (residuals**2).sum(axis=1)
        runs = [
            self.parameters(point) | {"chi_squared": misfit}
            for point, misfit in zip(points, misfits.tolist(), strict=True)
        ]
        best = points[misfits.argmin()]
        if len(points) >= _FIRST_POINTS:
            best = Surrogate(points, residuals, self._settings.seed).best()
        edges = np.minimum(best, 1 - best) < 0.005
        return stamp(FORMAT_VERSION) | {
            "best": self.parameters(best),
            "at_bound": [name for name, edge in zip(_NAMES, edges, strict=True) if edge],
            "best_simulation": runs[misfits.argmin()],
            "simulations": runs,
            "search": self._settings.as_dict(),
            "held_fixed": self._held_fixed,
            "digest": self._digest,
            "observed": self._observed.tolist(),
            "points": points.tolist(),
            "residuals": residuals.tolist(),
        }


def _close(stored: np.ndarray, found: np.ndarray, tolerance: float) -> bool:
    return stored.shape == found.shape and np.allclose(stored, found, rtol=0, atol=tolerance)


def _propose(points: np.ndarray, residuals: np.ndarray, seed: int, count: int) -> np.ndarray:
    return Surrogate(points, residuals, seed).propose(count)
