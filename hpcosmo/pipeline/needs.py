"""Estimates of a run's memory, disk and time."""

import math
from typing import Any

from hpcosmo.dataset.geometry import Geometry
from hpcosmo.estimators.settings import NetworkSettings, global_batch
from hpcosmo.pipeline.config import Config

# The interpreter and its libraries, in bytes.
PROCESS_BYTES = 0.3e9
_TORCH_BYTES = 0.4e9
READING_BYTES = PROCESS_BYTES + 0.2e9  # with chunks of particles in flight

# Rough costs on one current server core, in seconds.
_PER_PARTICLE_STEP = 35e-9
_PER_CELL_STEP = 6e-9
_STEPS_OUTSIDE_THE_LOOP = 2.5  # initial conditions, the last kick and binning
_PER_TRAINING_VOXEL = {"convnet": 27e-9, "paper": 13e-9}
_BYTES_PER_TRAINING_VOXEL = {"convnet": 80, "paper": 40}


def cube_bytes(geometry: Geometry) -> int:
    return 4 * geometry.grid**3


def snapshot_bytes(config: Config) -> int:
    return 28 * config.suite.particles**3


def simulation_memory(config: Config) -> float:
    """Bytes per rank. The rank's last cube may still be held while it simulates the next."""
    suite = config.suite
    geometry = config.binning.in_box(suite.box_size)
    binning = 24 * suite.particles**3 + geometry.reduction_bytes(suite.particles**3)
    return PROCESS_BYTES + cube_bytes(geometry) + max(suite.peak_bytes, binning)


def training_memory(config: Config, name: str, geometry: Geometry, ranks: int) -> float:
    """Bytes per rank on the CPU. The dataset is mapped, and takes only memory that is spare."""
    settings = config.estimator_settings(name)
    if not isinstance(settings, NetworkSettings):
        return PROCESS_BYTES
    share = math.ceil(global_batch(settings, ranks) / ranks)
    voxels = share * settings.sub_cube_in(geometry.grid) ** 3
    return PROCESS_BYTES + _TORCH_BYTES + voxels * _BYTES_PER_TRAINING_VOXEL[name]


def plan_run(config: Config, ranks: int, threads: int) -> dict[str, dict[str, Any]]:
    """For each stage: bytes of memory per rank, bytes of disk, and rough seconds on CPUs."""
    suite, training = config.suite, config.training
    geometry = config.binning.in_box(suite.box_size)
    step = _PER_PARTICLE_STEP * suite.particles**3 + _PER_CELL_STEP * suite.force_mesh**3
    rounds = math.ceil((suite.simulations + suite.covariance_runs) / ranks)
    stages = {
        "simulate": {
            "memory_per_rank": simulation_memory(config),
            "disk": suite.simulations * cube_bytes(geometry),
            "seconds": rounds * step * (suite.steps + _STEPS_OUTSIDE_THE_LOOP) / threads,
        }
    }
    cubes = suite.simulations * (1 - training.test_fraction - training.validation_fraction)
    for name in training.estimators or ["convnet"]:
        if isinstance(settings := config.estimator_settings(name), NetworkSettings):
            voxels = settings.epochs * cubes * geometry.grid**3
            stages[f"train {name}"] = {
                "memory_per_rank": training_memory(config, name, geometry, ranks),
                "disk": 0,
                "seconds": voxels * _PER_TRAINING_VOXEL[name] / (ranks * threads),
            }
    return stages
