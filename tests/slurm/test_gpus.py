"""What goes wrong on GPUs and can be shown on CPUs, with two ranks and Horovod."""

import json

import pytest

from tests.support import python

CHANNELS_LAST = """
import sys, torch
from hpcosmo.cli.job import mpi_job
from hpcosmo.parallel.gradients import open_exchange

def network(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Conv3d(2, 3, 2), torch.nn.Conv3d(3, 2, (1, 2, 3)))

def train(network, optimizer, batch):
    for _ in range(3):
        optimizer.zero_grad()
        network(batch).square().mean().backward()
        optimizer.step()

with mpi_job() as comm:
    alone = network(0)
    batch = torch.randn(2, 2, 5, 5, 5)
    train(alone, torch.optim.Adam(alone.parameters(), 0.1), batch)

    ours = network(comm.rank).to(memory_format=torch.channels_last_3d)
    exchange = open_exchange(comm, sys.argv[1], torch.device("cpu"))
    adam = torch.optim.Adam(ours.parameters(), 0.1, fused=True)
    train(*exchange.wrap(ours, adam), batch[comm.rank : comm.rank + 1])
    exchange.close()
    assert not ours[0].weight.is_contiguous()
    torch.testing.assert_close(ours.state_dict(), alone.state_dict())
"""


@pytest.mark.parametrize("exchange", ["horovod", "ddp"])
def test_channels_last_weights_train_as_one_ranks_contiguous_ones(exchange):
    python(CHANNELS_LAST, exchange, ranks=2)


# torch's answers about GPUs are replaced; the choices and the collective calls are real.
MACHINES = """
import json, types, torch, horovod.torch
from hpcosmo import UserError
from hpcosmo.cli.job import mpi_job
from hpcosmo.parallel.gradients import open_exchange
from hpcosmo.pipeline.device import local_device, room_on

def see(*gpus):
    torch.cuda.is_available, torch.cuda.device_count = lambda: bool(gpus), lambda: len(gpus)
    torch.cuda.get_device_properties = lambda device: types.SimpleNamespace(uuid=gpus[device.index])

def outcome(device="auto", gradients="auto"):
    try:
        chosen = local_device(comm, device)
        exchange = open_exchange(comm, gradients, chosen)
    except UserError as error:
        return str(error)
    name = torch.distributed.get_backend() if exchange.name == "ddp" else exchange.name
    total = exchange.sum(torch.tensor([comm.rank + 1.0])).item()
    exchange.close()
    return [str(chosen), name, total, room_on(chosen, comm)]

torch.cuda.set_device, torch.cuda.mem_get_info = lambda _: None, lambda _: (100, 200)
horovod.torch.nccl_built = lambda: True
with mpi_job() as comm:
    found = {}
    see("A", "B")
    found["all visible"] = outcome()
    see("AB"[comm.rank])
    found["one each"] = outcome()
    see("A")
    found["shared"], found["shared, horovod"] = outcome(), outcome(gradients="horovod")
    see(*["A"][comm.rank :])
    found["mixed"], found["mixed, cuda"] = outcome(), outcome("cuda")
    print(json.dumps(comm.gather(found)))
"""


def test_ranks_agree_on_the_device_and_the_exchange():
    for rank, found in enumerate(json.loads(python(MACHINES, ranks=2).stdout)):
        assert found["all visible"] == [f"cuda:{rank}", "horovod", 3, 90]
        assert found["one each"] == ["cuda:0", "horovod", 3, 90]
        assert found["shared"] == ["cuda:0", "gloo", 3, 45]
        assert "several ranks share a GPU" in found["shared, horovod"]
        assert found["mixed"] == ["cpu", "horovod", 3, float("inf")]
        assert "no GPU on 1 of 2 ranks" in found["mixed, cuda"]
