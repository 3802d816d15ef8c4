"""The simulate stage: a suite of N-body runs, reduced in memory into dataset.h5."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpcosmo.core.files import remove_drafts
from hpcosmo.core.progress import log
from hpcosmo.core.settings import require_same_settings
from hpcosmo.cosmology.parameters import Cosmology
from hpcosmo.cosmology.spectra import SpectrumTable
from hpcosmo.dataset.cubes import Cube, reduce_to_cube
from hpcosmo.dataset.layout import Blueprint
from hpcosmo.dataset.writer import rows_to_do, writing_dataset
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.resources import require_disk, require_memory
from hpcosmo.parallel.sharing import share_out
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline import needs
from hpcosmo.pipeline.config import Config
from hpcosmo.snapshots import gadget_hdf5

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# Separate random streams, each keyed further by the simulation's index.
_COSMOLOGY, _PHASES, _FIDUCIAL_PHASES = 1, 2, 3


class Run(NamedTuple):
    row: int
    fiducial: bool


def suite_recipe(config: Config) -> dict[str, Any]:
    return config.sections("suite", "prior", "binning")


class Suite:
    """A suite's cosmologies and linear spectra. Making one and simulating it are collective."""

    def __init__(self, config: Config, comm: Intracomm) -> None:
        self.config, self.comm = config, comm
        settings, prior = config.suite, config.prior
        self.geometry = config.binning.in_box(settings.box_size)
        self.fiducial = prior.cosmology(settings.fiducial_omega_m, settings.fiducial_sigma_8)
        ends = prior.omega_m.low, prior.omega_m.high, self.fiducial.omega_m
        self.linear = SpectrumTable(prior.fixed, (min(ends), max(ends)), comm=comm)
        self.cosmologies = [
            prior.draw(np.random.default_rng([settings.seed, _COSMOLOGY, index]), self.linear)
            for index in range(settings.simulations)
        ]

    def blueprint(self) -> Blueprint:
        rows = [self._labels(cosmology) for cosmology in self.cosmologies]
        return Blueprint(
            self.geometry,
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
            np.arange(len(rows)),
            np.full(len(rows), self.config.suite.particles**3),
            suite_recipe(self.config),
            self.config.as_dict(),
            self.config.suite.covariance_runs,
        )

    def simulate(self, path: Path, snapshots: Path | None = None) -> None:
        """Make whatever the dataset at `path`, and the snapshots folder, still lack."""
        comm, blueprint = self.comm, self.blueprint()
        with exclusive(path, comm):
            runs = on_root(comm, lambda: self._runs_to_do(path, blueprint, snapshots))
            if not runs:
                log.info("%s is complete", path)
                return
            memory = needs.simulation_memory(self.config)
            require_memory("the simulation", memory * (comm.rank < len(runs)), comm)
            work = partial(self._make_cube, snapshots=snapshots)
            with writing_dataset(path, blueprint, comm) as writer:
                for run, cube in share_out(comm, runs, work, "simulate"):
                    writer.write(run.row, cube, run.fiducial)

    def _runs_to_do(self, path: Path, blueprint: Blueprint, snapshots: Path | None) -> list[Run]:
        unwritten = _rows_without_snapshots(self.config, snapshots) if snapshots else []
        rows, fiducial_rows = rows_to_do(path, blueprint)
        require_disk(
            (path, len(rows) * needs.cube_bytes(self.geometry)),
            (snapshots or path, len(unwritten) * needs.snapshot_bytes(self.config)),
        )
        rows = sorted({*rows, *unwritten})
        return [Run(row, False) for row in rows] + [Run(row, True) for row in fiducial_rows]

    def _make_cube(self, run: Run, snapshots: Path | None) -> Cube:
        settings = self.config.suite
        cosmology = self.fiducial if run.fiducial else self.cosmologies[run.row]
        power = partial(self.linear.power, omega_m=cosmology.omega_m, sigma_8=cosmology.sigma_8)
        seed = [settings.seed, _FIDUCIAL_PHASES if run.fiducial else _PHASES, run.row]
        universe = run_simulation(settings, cosmology, power, seed)
        if snapshots and not run.fiducial:
            path = _snapshot_path(snapshots, run.row)
            gadget_hdf5.write(path, universe, suite_recipe(self.config))
        return reduce_to_cube(universe, self.geometry)

    def _labels(self, cosmology: Cosmology) -> dict[str, float]:
        amplitude = self.linear.ln_1e10_a_s(cosmology.omega_m, cosmology.sigma_8)
        return vars(cosmology) | {"ln_1e10_a_s": amplitude, "redshift": self.config.suite.redshift}


def _snapshot_path(folder: Path, row: int) -> Path:
    return folder / f"snapshot_{row:04d}.hdf5"


def _rows_without_snapshots(config: Config, folder: Path) -> list[int]:
    """Snapshots that are already there must be this suite's; none is overwritten otherwise."""
    missing = []
    for row in range(config.suite.simulations):
        path = _snapshot_path(folder, row)
        if path.exists():
            require_same_settings(path, gadget_hdf5.written_settings(path), suite_recipe(config))
        else:
            missing.append(row)
            remove_drafts(folder, path.name)
    return missing
