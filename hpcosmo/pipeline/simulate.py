"""The simulate stage: a suite of N-body runs, reduced in memory into dataset.h5."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpcosmo.compute.devices import Device
from hpcosmo.core.files import remove_drafts
from hpcosmo.core.progress import log
from hpcosmo.core.settings import require_same_settings
from hpcosmo.dataset.cubes import Cube, reduce_to_cube
from hpcosmo.dataset.layout import Blueprint
from hpcosmo.dataset.writer import rows_to_do, writing_dataset
from hpcosmo.nbody import nuisances
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.nbody.simulation import run_simulation
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.resources import require_disk, require_memory
from hpcosmo.parallel.sharing import share_out
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline import cost
from hpcosmo.pipeline.config import Config
from hpcosmo.pipeline.device import choose_device, require_room, room_on
from hpcosmo.snapshots import gadget_hdf5

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

# Separate random streams, each keyed further by the simulation's index.
_COSMOLOGY, _PHASES, _FIDUCIAL_PHASES, _SOLVER = 1, 2, 3, 4


class Run(NamedTuple):
    number: int
    fiducial: bool


def suite_recipe(config: Config) -> dict[str, Any]:
    recipe = config.sections("suite", "prior", "binning")
    if not config.suite.vary_solver:
        del recipe["suite"]["vary_solver"]  # as in every dataset from a single solver
    return recipe


class Suite:
    """A suite's cosmologies and linear spectra. Making one and simulating it are collective.

    The dataset has a row for each output of each simulation, in that order.
    """

    def __init__(self, config: Config, comm: Intracomm) -> None:
        self.config, self.comm, self.settings = config, comm, config.suite
        settings = config.suite
        self.geometry = config.binning.in_box(settings.box_size)
        fiducial = settings.fiducial_omega_m, settings.fiducial_sigma_8
        self.draws, self.fiducial = config.prior.draw(
            settings.simulations, [settings.seed, _COSMOLOGY], fiducial, comm
        )

    def blueprint(self) -> Blueprint:
        settings = self.settings
        rows = [
            draw.parameters | {"redshift": redshift}
            for draw in self.draws
            for redshift in settings.output_redshifts(draw.cosmology)
        ]
        numbers = [row // settings.outputs for row in range(len(rows))]
        families = [nuisances.family_of(settings, number).name for number in numbers]
        return Blueprint(
            self.geometry,
            {name: np.array([row[name] for row in rows]) for name in rows[0]},
            np.array(numbers),
            np.resize([run.particles**3 for run in settings.typical_runs], len(self.draws))[
                numbers
            ],
            suite_recipe(self.config),
            self.config.as_dict(),
            settings.covariance_runs,
            solvers=families if settings.vary_solver else (),
        )

    def simulate(self, path: Path, snapshots: Path | None = None) -> None:
        """Make whatever the dataset at `path`, and the snapshots folder, still lack."""
        comm, blueprint = self.comm, self.blueprint()
        with exclusive(path, comm):
            runs = on_root(comm, lambda: self._runs_to_do(path, blueprint, snapshots))
            if not runs:
                log.info("%s is complete", path)
                return
            device = choose_device(self.config.runtime.device, comm)
            require_room(self.config, room_on(device.torch_device, comm))
            memory = cost.simulation_memory(self.config, device.is_gpu)
            require_memory("the simulation", memory * (comm.rank < len(runs)), comm)
            work = partial(self._make_cubes, snapshots=snapshots, device=device)
            with writing_dataset(path, blueprint, comm) as writer:
                for run, cubes in share_out(comm, runs, work, f"simulate {path.stem}"):
                    for row, cube in enumerate(cubes, run.number * len(cubes)):
                        writer.write(row, cube, run.fiducial)

    def _solver_settings(self, number: int) -> SimulationSettings:
        if not self.settings.vary_solver:
            return self.settings
        rng = np.random.default_rng([self.settings.seed, _SOLVER, number])
        family = nuisances.family_of(self.settings, number)
        return nuisances.draw_settings(self.settings, family, rng)

    def _runs_to_do(self, path: Path, blueprint: Blueprint, snapshots: Path | None) -> list[Run]:
        unwritten = self._rows_without_snapshots(snapshots) if snapshots else []
        rows, fiducial_rows = rows_to_do(path, blueprint)
        require_disk(
            (path, len(rows) * self.geometry.cube_bytes),
            (snapshots or path, cost.SNAPSHOT_BYTES * blueprint.particles[unwritten].sum()),
        )
        numbers = np.unique(blueprint.simulation[rows + unwritten]).tolist()
        return [Run(n, False) for n in numbers] + [Run(n, True) for n in fiducial_rows]

    def _make_cubes(self, run: Run, snapshots: Path | None, device: Device) -> list[Cube]:
        """One for each output, or of a fiducial run only the last."""
        draw = self.fiducial if run.fiducial else self.draws[run.number]
        settings = self.settings if run.fiducial else self._solver_settings(run.number)
        seed = [self.settings.seed, _FIDUCIAL_PHASES if run.fiducial else _PHASES, run.number]
        cubes = []
        universes = run_simulation(settings, draw.cosmology, draw.power, seed, device)
        for row, universe in enumerate(universes, run.number * settings.outputs):
            if snapshots and not run.fiducial:
                path = self._snapshot_path(snapshots, row)
                gadget_hdf5.write(path, universe, suite_recipe(self.config))
            cubes.append(reduce_to_cube(universe, self.geometry, device=device))
        return cubes[-1:] if run.fiducial else cubes

    def _snapshot_path(self, folder: Path, row: int) -> Path:
        number, output = divmod(row, self.settings.outputs)
        if self.settings.outputs == 1:
            return folder / f"snapshot_{number:04d}.hdf5"
        return folder / f"simulation_{number:04d}" / f"snapshot_{output:03d}.hdf5"

    def _rows_without_snapshots(self, folder: Path) -> list[int]:
        """Snapshots that are already there must be this suite's; none is overwritten otherwise."""
        missing, recipe = [], suite_recipe(self.config)
        for row in range(self.settings.simulations * self.settings.outputs):
            path = self._snapshot_path(folder, row)
            if path.exists():
                require_same_settings(path, gadget_hdf5.written_settings(path), recipe)
            else:
                missing.append(row)
                remove_drafts(path.parent, path.name)
        return missing
