"""Averaging gradients over the ranks."""

import inspect
import os
import socket
from abc import ABC, abstractmethod
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.teams import Team
from hpcosmo.parallel.world import gather_on_node

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Exchange(ABC):
    name: str

    def __init__(self, comm: "Intracomm") -> None:
        self._team = Team(comm)

    @abstractmethod
    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        """The pair to train with, so that each step uses the ranks' mean gradient.

        Load any saved optimizer state afterwards: Horovod discards it.
        """

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, as a new tensor."""
        total = tensor.clone(memory_format=torch.contiguous_format)
        if total.is_cpu:  # a direct call is far quicker than the libraries' background threads
            self._team.sum(total.detach().numpy(), in_place=True)
        else:
            self._sum_on_gpu(total)
        return total

    @abstractmethod
    def _sum_on_gpu(self, tensor: Tensor) -> None:
        """In place."""

    @abstractmethod
    def close(self) -> None: ...


def open_exchange(comm: "Intracomm", choice: str, device: torch.device) -> Exchange:
    """`choice` is "horovod", "ddp", or "auto" for Horovod wherever it is installed. Collective.

    NCCL refuses ranks that share a GPU, so for those "auto" is DDP over gloo.
    """
    sharing = any(comm.allgather(ranks_on_gpu(comm, device) > 1))
    installed = all(comm.allgather(find_spec("horovod") is not None))
    if choice == "horovod" or (choice == "auto" and installed and not sharing):
        return HorovodExchange(comm, sharing)
    return TorchExchange(comm, "nccl" if device.type == "cuda" and not sharing else "gloo")


def ranks_on_gpu(comm: "Intracomm", device: torch.device) -> int:
    """How many ranks use this rank's GPU, whatever number each knows it by. Collective."""
    if device.type == "cpu":
        return 0
    identity = str(torch.cuda.get_device_properties(device).uuid)
    _, identities = gather_on_node(comm, identity)
    return identities.count(identity)


class HorovodExchange(Exchange):
    name = "horovod"

    def __init__(self, comm: "Intracomm", sharing_gpus: bool) -> None:
        super().__init__(comm)
        try:
            import horovod.torch as horovod

            if sharing_gpus and horovod.nccl_built():
                raise UserError(
                    "several ranks share a GPU, which Horovod's NCCL refuses; start one rank for "
                    "each GPU, or --set runtime.gradients=ddp"
                )
            horovod.init(comm)
        except (ImportError, AttributeError) as error:
            raise UserError(
                f"Horovod does not load ({error}); build it for this torch with "
                "containers/build-mpi-packages.sh, or --set runtime.gradients=ddp"
            ) from error
        self._horovod = horovod

    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        # Horovod takes only contiguous tensors, which channels-last weights are not.
        state = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
        self._horovod.broadcast_parameters(state, root_rank=0)
        network.load_state_dict(state)
        parameters = list(network.named_parameters())
        return network, self._horovod.DistributedOptimizer(
            optimizer, parameters, compression=_InMemoryOrder
        )

    def _sum_on_gpu(self, tensor: Tensor) -> None:
        # A name that recurs lets Horovod skip negotiating the exchange again.
        self._horovod.allreduce_(tensor, name=f"sum{tuple(tensor.shape)}", op=self._horovod.Sum)

    def close(self) -> None:
        self._horovod.shutdown()


class _InMemoryOrder:
    """A Horovod compressor that only shows it each gradient as a flat, contiguous view."""

    @staticmethod
    def compress(gradient: Tensor) -> tuple[Tensor, tuple[torch.Size, tuple[int, ...]]]:
        return gradient.as_strided([gradient.numel()], [1]), (gradient.shape, gradient.stride())

    @staticmethod
    def decompress(flat: Tensor, layout: tuple[torch.Size, tuple[int, ...]]) -> Tensor:
        return flat.as_strided(*layout)


class TorchExchange(Exchange):
    """torch's DistributedDataParallel, with its rendezvous passed over MPI."""

    name = "ddp"

    def __init__(self, comm: "Intracomm", backend: str) -> None:
        super().__init__(comm)
        one_node = len(gather_on_node(comm, None)[1]) == comm.size
        if one_node:  # nothing then listens beyond the loopback interface
            os.environ.setdefault("GLOO_SOCKET_IFNAME", socket.if_nameindex()[0][1])
        host = comm.bcast("127.0.0.1" if one_node else socket.gethostname())
        if comm.rank == 0:
            listener = socket.create_server((host if one_node else "", 0))
            port = comm.bcast(listener.getsockname()[1])
            store = distributed.TCPStore(
                host, port, comm.size, is_master=True, master_listen_fd=listener.detach()
            )
        else:
            store = distributed.TCPStore(host, comm.bcast(None), comm.size)
        distributed.init_process_group(backend, store=store, rank=comm.rank, world_size=comm.size)

    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        # Buffers agree already. The option that says so was renamed in torch 2.13.
        known = inspect.signature(DistributedDataParallel).parameters
        option = "forward_sync_buffers" if "forward_sync_buffers" in known else "broadcast_buffers"
        options: dict[str, Any] = {option: False, "gradient_as_bucket_view": True}
        wrapped = DistributedDataParallel(network, **options)
        if next(network.parameters()).is_cpu:
            wrapped.register_comm_hook(self._team, _average_through_mpi)
        return wrapped, optimizer

    def _sum_on_gpu(self, tensor: Tensor) -> None:
        distributed.all_reduce(tensor)

    def close(self) -> None:
        distributed.destroy_process_group()


def _average_through_mpi(
    team: Team, bucket: distributed.GradBucket
) -> torch.futures.Future[Tensor]:
    gradients = bucket.buffer().div_(team.size)
    team.sum(gradients.numpy(), in_place=True)
    result: torch.futures.Future[Tensor] = torch.futures.Future()
    result.set_result(gradients)
    return result
