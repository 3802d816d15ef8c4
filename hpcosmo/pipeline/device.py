"""Choosing where each rank simulates and bins, and refusing what its GPU cannot hold."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.compute.devices import CHOICES, HOST, Device
from hpcosmo.core.errors import UserError, require_choice
from hpcosmo.core.progress import log
from hpcosmo.estimators.settings import DoubleBasisSettings, NetworkSettings, global_batch
from hpcosmo.parallel.resources import gigabytes
from hpcosmo.pipeline import cost

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from hpcosmo.dataset.geometry import Geometry
    from hpcosmo.pipeline.config import Config

_DRIVER_FILES = "/dev/nvidiactl", "/dev/dxg"  # on Linux, and in WSL
_PARTICLES_WORTH_A_GPU = 5e8  # a rank bins fewer before the GPU's kernels are even compiled


def choose_device(choice: str, comm: Intracomm) -> Device:
    """A GPU for every rank, if its kernels agree with the host's; else the host. Collective."""
    require_choice("device", choice, CHOICES)
    simulated = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"
    driver = simulated or any(Path(name).exists() for name in _DRIVER_FILES)
    if choice == "cpu" or not (all(comm.allgather(driver)) or choice == "cuda"):
        return HOST  # without loading torch
    from hpcosmo.parallel.gpus import local_device

    torch_device = local_device(comm, "cpu" if simulated else choice)
    if not simulated and any(comm.allgather(torch_device.type == "cpu")):
        return HOST
    if not find_spec("numba_cuda"):
        faults = ["numba-cuda is not installed; run pip install 'hpcosmo[cuda]'"]
    else:
        from hpcosmo.compute.gpu import Gpu

        gpu = Gpu(torch_device)
        faults = list(filter(None, comm.allgather(_fault(gpu))))
        if not faults:
            log.info("the GPU's kernels agree with the CPU's, so they are used")
            return gpu
    if choice == "cuda":
        raise UserError(f"the GPU cannot be used: {faults[0]}")
    log.warning("simulating and binning on the CPU, as the GPU cannot be used: %s", faults[0])
    return HOST


def _fault(gpu: Device) -> str | None:
    from hpcosmo.pipeline.gpu_check import TOLERANCE, differences

    try:
        wrong = [name for name, error in differences(gpu).items() if not error < TOLERANCE]
    except Exception as error:  # whatever the driver or the compiler raises
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return f"its {', '.join(wrong)} differ from the CPU's" if wrong else None


def device_for_binning(
    choice: str, geometry: Geometry, particles: list[int], comm: Intracomm
) -> Device:
    """For snapshots of these sizes. Small jobs and oversized grids stay on the host. Collective."""
    if choice == "auto" and sum(particles) < _PARTICLES_WORTH_A_GPU * comm.size:
        return HOST
    device = choose_device(choice, comm)
    needed, room = geometry.gpu_bytes(max(particles)), device.room(comm)
    if needed > room and choice == "cuda":
        fitting = int(max(geometry.grid, geometry.spectrum_mesh) * (room / needed) ** (1 / 3))
        raise UserError(_too_large(needed, room, f"a grid of {fitting}³ would fit"))
    return device if needed <= room else HOST


def require_room(config: Config, room: float) -> None:
    """Refuse a suite that is too large for the GPU."""
    suite = config.suite
    geometry = config.binning.in_box(suite.box_size)
    needed = max(
        max(
            run.gpu_bytes * (run.solver == "cola"),
            geometry.gpu_bytes(run.particles**3) + 24 * run.particles**3,
        )
        for run in suite.typical_runs
    )
    if needed > room:
        fitting = 2 * int(suite.particles * (room / needed) ** (1 / 3) / 2)
        remedy = f"{fitting}³ particles would fit, with the meshes in proportion"
        raise UserError(_too_large(needed, room, remedy))


def require_room_to_train(
    config: Config, names: list[str], geometry: Geometry, room: float, ranks: int
) -> None:
    for name in names:
        settings = config.estimator_settings(name)
        if (needed := cost.training_arrays(config, name, geometry, ranks)) <= room:
            continue
        if needed > geometry.summary_bytes and isinstance(settings, DoubleBasisSettings):
            size = f"{int(settings.features * room / needed)} features"
        elif needed > geometry.summary_bytes and isinstance(settings, NetworkSettings):
            size = f"a batch of {int(global_batch(settings, ranks) * room / needed)}"
        else:
            size = f"a grid of {int(geometry.grid * (room / needed) ** (1 / 3))}³"
        raise UserError(_too_large(needed, room, f"{size} would fit for {name}"))


def _too_large(needed: float, room: float, remedy: str) -> str:
    return (
        f"the job needs {gigabytes(needed)} on a GPU that has {gigabytes(room)} for each rank; "
        f"{remedy}, or use --device cpu"
    )
