"""Horovod, DDP and one process train alike."""

import pytest

from tests.support import assert_same_weights, hpcosmo, settings


@pytest.fixture(scope="module")
def dataset(tiny_config, tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "dataset.h5"
    # Fixed cubes: how far Adam magnifies the ranks' rounding depends on the data.
    options = settings("binning.grid=56", "suite.solver_version=1")
    hpcosmo("simulate", tiny_config, "-o", path, *options, ranks=2)
    return path


def train(dataset, folder, gradients, ranks):
    options = settings(
        "training.estimators=['convnet', 'paper']",
        "convnet.epochs=0.1",
        *("paper.sub_cube=56", "paper.dropout=0", "paper.batch_size=5", "paper.epochs=1.5"),
        f"runtime.gradients={gradients}",
    )
    return hpcosmo("train", dataset, "-o", folder, "--no-score", *options, ranks=ranks).stderr


@pytest.fixture(scope="module")
def alone(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    train(dataset, folder, "ddp", 1)
    return folder


@pytest.mark.parametrize(("choice", "used"), [("auto", "horovod"), ("ddp", "ddp")])
def test_two_ranks_reach_the_weights_of_one(dataset, alone, tmp_path, choice, used):
    assert train(dataset, tmp_path, choice, 2).count(f"training with {used} on 2") == 2
    for model in ("models/convnet.npz", "models/paper.npz"):
        assert_same_weights(tmp_path / model, alone / model)
