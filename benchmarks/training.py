"""Training the paper's network, beside the same network and recipe in stock float32 torch."""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import torch
from harness import race, report, training_set
from torch import nn

import hpcosmo
from hpcosmo.dataset.reader import Dataset
from hpcosmo.dataset.splits import Split
from hpcosmo.estimators.convnet.networks import build_network
from hpcosmo.estimators.convnet.settings import PaperSettings
from hpcosmo.estimators.convnet.training import Trainer
from hpcosmo.estimators.job import RuntimeSettings, TrainingJob
from hpcosmo.parallel.resources import keep_freed_memory
from hpcosmo.parallel.world import start_mpi

BATCH, STEPS = 32, 16
TARGETS = ["omega_m", "sigma_8"]


def stock_network() -> nn.Sequential:
    layers: list[nn.Module] = []
    shapes = [
        (1, 2, 3, 1),
        (2, 12, 4, 1),
        (12, 64, 4, 2),
        (64, 64, 3, 1),
        (64, 128, 2, 1),
        (128, 128, 2, 1),
    ]
    for index, shape in enumerate(shapes):
        layers += [nn.Conv3d(*shape, bias=False), nn.BatchNorm3d(shape[1]), nn.LeakyReLU(0.01)]
        layers += [nn.AvgPool3d(2)] * (index < 2)
    layers.append(nn.Flatten())
    for units in (1024, 256):
        layers += [nn.Linear(1024, units), nn.LeakyReLU(0.01), nn.Dropout(0.5)]
    return nn.Sequential(*layers, nn.Linear(256, 2))


class Augmented(torch.utils.data.Dataset):
    """From memory, which favours the stock side."""

    def __init__(self, density: np.ndarray, labels: np.ndarray, count: int) -> None:
        self.density, self.labels = torch.tensor(density), torch.tensor(labels).float()
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        index %= len(self.labels)
        cube = self.density[index].permute(*torch.randperm(3))
        flipped = cube.flip([axis for axis in range(3) if torch.rand(1) < 0.5])
        return flipped[None], self.labels[index]


def train_stock(loader: torch.utils.data.DataLoader, device: torch.device) -> nn.Module:
    network = stock_network().to(device)
    optimizer = torch.optim.Adam(network.parameters(), 5e-4)
    for subcubes, truth in loader:
        optimizer.zero_grad()
        nn.functional.l1_loss(network(subcubes.to(device)), truth.to(device)).backward()
        optimizer.step()
    return network


def job_on(dataset: Dataset, comm: object, checkpoint: Path, device: torch.device) -> TrainingJob:
    """Every cube trains, and the first also validates."""
    cubes = np.arange(len(dataset))
    split = Split(cubes, cubes[:1], cubes[:0])
    return TrainingJob(
        dataset, split, TARGETS, 0, comm, checkpoint, RuntimeSettings(), device, dict, {}
    )


def main(sizes: list[int]) -> None:
    keep_freed_memory()  # as the trainer would, for both sides
    comm, dataset = start_mpi(), hpcosmo.open_dataset(training_set())
    labels = dataset.labels(TARGETS)
    labels = (labels - labels.mean(axis=0)) / labels.std(axis=0)
    settings = PaperSettings(batch_size=BATCH, epochs=BATCH * STEPS / len(dataset))
    subcubes, cpu = Augmented(dataset.density, labels, BATCH * STEPS), torch.device("cpu")
    loader = torch.utils.data.DataLoader(subcubes, BATCH, shuffle=True)

    def ours() -> nn.Module:
        """The whole trainer: start-up, validation and checkpoints too."""
        with tempfile.TemporaryDirectory() as folder:
            job = job_on(dataset, comm, Path(folder) / "saved.pt", cpu)
            return Trainer(job, settings, 64, labels).run()

    def same_function(results: dict[str, nn.Module]) -> None:
        mine, theirs = build_network(settings, 64, 2), results["stock torch"]
        mine.load_state_dict(results["hpcosmo"].state_dict())
        weights = zip(theirs.state_dict(), mine.state_dict().values(), strict=True)
        theirs.load_state_dict(dict(weights))
        subcubes, outcomes = next(iter(loader))[0], []
        for network, x in ((mine, subcubes[:, 0]), (theirs, subcubes)):
            torch.manual_seed(0)
            outputs = network(x)
            outcomes.append([outputs, *torch.autograd.grad(outputs.sum(), network.parameters())])
        for one, other in itertools.zip_longest(*outcomes):
            assert (one - other).norm() < 1e-2 * other.norm()

    seconds = race(
        {"hpcosmo": ours, "stock torch": lambda: train_stock(loader, cpu)}, same_function
    )
    rate = BATCH * STEPS / seconds["hpcosmo"]
    report("Training `paper`", f"{STEPS} batches of {BATCH}", seconds, f"{rate:.0f} sub-cubes/s")
