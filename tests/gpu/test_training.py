"""The routes and the precision that a GPU trains with, on the CPU and on a GPU."""

import numpy as np
import pytest
import torch

from hpcosmo import UserError, open_dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.convnet.batches import Batches
from hpcosmo.estimators.convnet.feed import Feed
from hpcosmo.estimators.convnet.settings import ConvnetSettings
from hpcosmo.estimators.convnet.training import Trainer
from hpcosmo.estimators.job import RuntimeSettings, TrainingJob
from hpcosmo.parallel.world import load_mpi
from hpcosmo.sets.streaming import StreamedRidge
from hpcosmo.statistics.summaries import summarise

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
GPU = pytest.param("cuda:0", marks=[pytest.mark.gpu, NO_GPU])


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("route", ["resident", "streamed"])
def test_every_route_feeds_the_same_batches(device, route):
    density = np.random.default_rng(0).random((5, 6, 6, 6), np.float32)
    given = Batches(6, np.array([4, 0, 3]), 4, 40, True, 0), density, np.arange(5.0)[:, None]
    expected = Feed(*given, torch.device("cpu"), "host").load(3, range(2, 40))
    found = Feed(*given, torch.device(device), route).load(3, range(2, 40))
    torch.testing.assert_close(found, expected, rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("device", ["cpu", GPU])
def test_bfloat16_training_follows_float32s_and_resumes_from_it(tiny_run, tmp_path, device):
    dataset, cubes = open_dataset(tiny_run / "dataset.h5"), np.arange(11)
    labels = (dataset.labels(["sigma_8"]) - 0.83) / 0.04

    def train(where, route, name, epochs):
        split, comm = Split(cubes[:9], cubes[9:], cubes[:0]), load_mpi().COMM_SELF
        context = tmp_path / name, RuntimeSettings(gradients="ddp"), torch.device(where)
        job = TrainingJob(dataset, split, ["sigma_8"], 0, comm, *context)
        trainer = Trainer(job, ConvnetSettings(epochs=epochs, width=8), 8, labels, route)
        trainer.run()
        return np.array(trainer.curve)[:, 1]

    exact = train("cpu", "host", "exact", 4)
    np.testing.assert_allclose(train(device, "resident", "rounded", 4), exact, atol=0.05)
    (tmp_path / "copy").write_bytes((tmp_path / "exact").read_bytes())
    longer = train("cpu", "host", "exact", 8)
    np.testing.assert_allclose(train(device, "streamed", "copy", 8), longer, atol=0.05)


def test_the_checkpoint_of_another_network_is_refused(tiny_run, tmp_path):
    dataset, cubes, path = open_dataset(tiny_run / "dataset.h5"), np.arange(11), tmp_path / "a.pt"
    job = TrainingJob(
        dataset,
        Split(cubes[:9], cubes[9:], cubes[:0]),
        targets=["sigma_8"],
        seed=0,
        comm=load_mpi().COMM_SELF,
        checkpoint=path,
        runtime=RuntimeSettings(gradients="ddp"),
        device=torch.device("cpu"),
    )
    Trainer(job, ConvnetSettings(epochs=0.1, width=4), 8, job.labels).run()
    with pytest.raises(UserError, match=r"a\.pt: the checkpoint is damaged, or was not saved by"):
        Trainer(job, ConvnetSettings(epochs=0.1, width=8), 8, job.labels)
    Trainer(job, ConvnetSettings(epochs=0.1, width=4), 8, job.labels).run()  # nothing was left open


@pytest.mark.parametrize("device", [GPU])
def test_summaries_and_ridge_on_a_gpu(device):
    rng = np.random.default_rng(0)
    density = rng.lognormal(size=(32, 32, 32)).astype(np.float32)
    np.testing.assert_allclose(
        summarise(torch.tensor(density).to(device)), summarise(density), 0, 1e-4
    )
    rows = rng.normal(size=(5000, 9)).astype(np.float32), rng.normal(size=(5000, 2))
    fits = [
        StreamedRidge(900, 3.0, 1.0, 0, min, device=d).fit([lambda: rows], [])
        for d in (device, "cpu")
    ]
    np.testing.assert_allclose(fits[0].weights, fits[1].weights, atol=1e-2)
