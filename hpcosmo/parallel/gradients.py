"""Averaging gradients over the ranks."""

import inspect
import os
import socket
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Protocol

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.world import gather_on_node, load_mpi

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


class Exchange(Protocol):
    name: str

    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        """The pair to train with, so that each step uses the ranks' mean gradient.

        Load any saved optimizer state afterwards: Horovod discards it.
        """

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, as a new tensor."""

    def close(self) -> None: ...


def open_exchange(comm: "Intracomm", choice: str, device: torch.device) -> Exchange:
    """`choice` is "horovod", "ddp", or "auto" for Horovod wherever it is installed."""
    if choice == "horovod" or (choice == "auto" and find_spec("horovod")):
        return HorovodExchange(comm)
    return TorchExchange(comm, device)


def _sum_through_mpi(comm: "Intracomm", tensor: Tensor) -> Tensor:
    """In place. On CPUs a direct call is far quicker than the libraries' background threads."""
    comm.Allreduce(load_mpi().IN_PLACE, tensor.detach().numpy())
    return tensor


def _average_through_mpi(
    comm: "Intracomm", bucket: distributed.GradBucket
) -> torch.futures.Future[Tensor]:
    result: torch.futures.Future[Tensor] = torch.futures.Future()
    result.set_result(_sum_through_mpi(comm, bucket.buffer().div_(comm.size)))
    return result


class HorovodExchange:
    name = "horovod"

    def __init__(self, comm: "Intracomm") -> None:
        try:
            import horovod.torch as horovod

            horovod.init(comm)
        except (ImportError, AttributeError) as error:
            raise UserError(
                f"Horovod does not load ({error}); build it for this torch with "
                "containers/build-mpi-packages.sh, or --set runtime.gradients=ddp"
            ) from error
        self._horovod, self._comm = horovod, comm

    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        self._horovod.broadcast_parameters(network.state_dict(), root_rank=0)
        parameters = list(network.named_parameters())
        return network, self._horovod.DistributedOptimizer(optimizer, parameters)

    def sum(self, tensor: Tensor) -> Tensor:
        if tensor.is_cpu:
            return _sum_through_mpi(self._comm, tensor.clone())
        # A name that recurs lets Horovod skip negotiating the exchange again.
        name = f"sum{tuple(tensor.shape)}"
        return self._horovod.allreduce(tensor, name=name, op=self._horovod.Sum)

    def close(self) -> None:
        self._horovod.shutdown()


class TorchExchange:
    """torch's DistributedDataParallel, with its rendezvous passed over MPI."""

    name = "ddp"

    def __init__(self, comm: "Intracomm", device: torch.device) -> None:
        self._comm = comm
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
        backend = "nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, store=store, rank=comm.rank, world_size=comm.size)

    def wrap(self, network: nn.Module, optimizer: Optimizer) -> tuple[nn.Module, Optimizer]:
        # Buffers agree already. The option that says so was renamed in torch 2.13.
        known = inspect.signature(DistributedDataParallel).parameters
        option = "forward_sync_buffers" if "forward_sync_buffers" in known else "broadcast_buffers"
        options: dict[str, Any] = {option: False, "gradient_as_bucket_view": True}
        wrapped = DistributedDataParallel(network, **options)
        if next(network.parameters()).is_cpu:
            wrapped.register_comm_hook(self._comm, _average_through_mpi)
        return wrapped, optimizer

    def sum(self, tensor: Tensor) -> Tensor:
        if tensor.is_cpu:
            return _sum_through_mpi(self._comm, tensor.clone())
        total = tensor.clone()
        distributed.all_reduce(total)
        return total

    def close(self) -> None:
        distributed.destroy_process_group()
