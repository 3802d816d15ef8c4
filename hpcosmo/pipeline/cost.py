"""Estimates of a run's memory, disk and time."""

import math
from statistics import fmean
from typing import Any

from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.settings import (
    DoubleBasisSettings,
    NetworkSettings,
    global_batch,
    wanted_estimators,
)
from hpcosmo.nbody.settings import SimulationSettings
from hpcosmo.pipeline.config import Config
from hpcosmo.sets.sizes import memory_for_ridge

# The interpreter and its libraries, in bytes.
PROCESS_BYTES = 0.3e9
_TORCH_BYTES = 0.4e9
READING_BYTES = PROCESS_BYTES + 0.2e9  # with chunks of particles in flight
SNAPSHOT_BYTES = 28  # per particle

# Rough costs on one current server core, in seconds.
_PER_PARTICLE_STEP = 35e-9
_PER_CELL_STEP = 6e-9
_PER_PARTICLE_PAIRS = 40e-9  # a step, for a reach of one particle spacing
_PER_PARTICLE_BINNED = 70e-9
_STEPS_OUTSIDE_THE_LOOP = 2.0  # initial conditions and the last kick
_PER_SUMMARISED_VOXEL = 400e-9
_PER_MATRIX_OPERATION = 5e-12
_PER_TRAINING_VOXEL = {False: 27e-9, True: 13e-9}  # by whether the network is the paper's
_BYTES_PER_TRAINING_VOXEL = {False: 80, True: 40}


def simulation_memory(config: Config, with_gpu: bool = False) -> float:
    """Bytes per rank. The rank's last cubes may still be held while it simulates the next."""
    suite = config.suite
    geometry = config.binning.in_box(suite.box_size)

    def peak(run: SimulationSettings) -> int:
        reduction = geometry.reduction_bytes(run.particles**3)
        if with_gpu and run.solver == "cola":  # snapshots, if written, pass through the host
            return 24 * run.particles**3 + run.outputs * geometry.cube_bytes
        if run.outputs > 1:
            return run.peak_bytes + reduction + run.outputs * geometry.cube_bytes
        return max(run.peak_bytes, 24 * run.particles**3 + reduction)

    return PROCESS_BYTES + suite.outputs * geometry.cube_bytes + max(map(peak, suite.typical_runs))


def training_memory(config: Config, name: str, geometry: Geometry, ranks: int) -> float:
    """Bytes per rank on the CPU. The dataset is mapped, and takes only memory that is spare."""
    return PROCESS_BYTES + _TORCH_BYTES + training_arrays(config, name, geometry, ranks)


def training_arrays(config: Config, name: str, geometry: Geometry, ranks: int) -> float:
    """The part of those bytes that moves to a GPU."""
    settings, work = config.estimator_settings(name), geometry.summary_bytes
    if isinstance(settings, DoubleBasisSettings):
        work = max(work, memory_for_ridge(settings.features, geometry.coefficients_shape[1]))
    elif isinstance(settings, NetworkSettings):
        share = math.ceil(global_batch(settings, ranks) / ranks)
        voxels = share * settings.sub_cube_in(geometry.grid) ** 3
        work = max(work, voxels * _BYTES_PER_TRAINING_VOXEL[settings.follows_paper])
    return work


def plan_run(config: Config, ranks: int, threads: int) -> dict[str, dict[str, Any]]:
    """For each stage: bytes of memory per rank, bytes of disk, and rough seconds on CPUs."""
    suite, training = config.suite, config.training
    geometry = config.binning.in_box(suite.box_size)
    stages = {"simulate": _plan_suite(config, ranks, threads)}
    for name, check in config.check_configs().items():
        stages[f"check {name}"] = _plan_suite(check, ranks, threads)
    cubes = suite.simulations * suite.outputs
    cubes_fitted = cubes * (1 - training.test_fraction - training.validation_fraction)
    for name in wanted_estimators(training, bool(geometry.sets)):
        settings = config.estimator_settings(name)
        if name == "hybrid":
            seconds = cubes * geometry.grid**3 * _PER_SUMMARISED_VOXEL
        elif isinstance(settings, NetworkSettings):
            voxels = settings.epochs * cubes_fitted * geometry.grid**3
            seconds = voxels * _PER_TRAINING_VOXEL[settings.follows_paper]
        elif isinstance(settings, DoubleBasisSettings):
            (sets, functions), count = geometry.coefficients_shape, settings.features
            operations = cubes * sets * count * (count + 2 * functions) + 3 * count**3
            seconds = operations * _PER_MATRIX_OPERATION
        else:
            continue
        stages[f"train {name}"] = {
            "memory_per_rank": training_memory(config, name, geometry, ranks),
            "disk": 0,
            "seconds": seconds / (ranks * threads),
        }
    return stages


def _plan_suite(config: Config, ranks: int, threads: int) -> dict[str, Any]:
    suite = config.suite
    geometry = config.binning.in_box(suite.box_size)

    def seconds(run: SimulationSettings) -> float:
        count = run.particles**3
        step = _PER_PARTICLE_STEP * count + _PER_CELL_STEP * run.force_mesh**3
        reach = run.reach * run.particles / run.force_mesh
        pairs = _PER_PARTICLE_PAIRS * count * reach**1.5 * run.steps * (run.solver == "p3m")
        outputs = run.outputs * count * (_PER_PARTICLE_BINNED * (2 if geometry.sets else 1))
        return step * (run.steps + _STEPS_OUTSIDE_THE_LOOP) + pairs + outputs

    rounds = math.ceil((suite.simulations + suite.covariance_runs) / ranks)
    return {
        "memory_per_rank": simulation_memory(config),
        "disk": suite.simulations * suite.outputs * geometry.cube_bytes,
        "seconds": rounds * fmean(map(seconds, suite.typical_runs)) / threads,
    }
