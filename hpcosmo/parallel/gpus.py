"""Giving each rank a torch device."""

from typing import TYPE_CHECKING

import torch

from hpcosmo.compute.devices import CHOICES
from hpcosmo.core.errors import UserError, require_choice
from hpcosmo.parallel.world import gather_on_node

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def local_device(comm: "Intracomm", choice: str) -> torch.device:
    """A GPU for each rank on a node, whether the launcher shows it one or all. Collective."""
    require_choice("device", choice, CHOICES)
    local_rank, _ = gather_on_node(comm, None)
    if choice == "cpu" or not torch.cuda.is_available():
        if choice == "cuda":
            raise UserError("the device is 'cuda', but torch finds no GPU")
        return torch.device("cpu")
    device = torch.device("cuda", local_rank % torch.cuda.device_count())
    torch.cuda.set_device(device)
    # Float32 stays float32, so that a model predicts alike wherever it was calibrated.
    torch.backends.cudnn.allow_tf32 = False
    return device


def room_on(device: torch.device, comm: "Intracomm") -> float:
    """Bytes that every rank can use on its GPU, which it may share with others. Collective."""
    name, free = "", float("inf")
    if device.type == "cuda":
        torch.cuda.empty_cache()
        name = str(torch.cuda.get_device_properties(device).uuid)
        free = torch.cuda.mem_get_info(device)[0]
    return min(comm.allgather(0.9 * free / gather_on_node(comm, name)[1].count(name)))
