import copy

import numpy as np
import pytest
import torch

from hpcosmo.estimators.convnet.batches import Batches
from hpcosmo.estimators.convnet.feed import Feed
from hpcosmo.estimators.convnet.narrow_layer import NarrowLayer
from hpcosmo.estimators.convnet.network import Network
from hpcosmo.estimators.convnet.networks import build_network
from hpcosmo.estimators.convnet.normalisation import SharedBatchNorm
from hpcosmo.estimators.convnet.patterns import preferred_inputs
from hpcosmo.estimators.convnet.settings import ConvnetSettings, PaperSettings
from hpcosmo.estimators.convnet.training import learning_rate


def test_paper_network_has_the_published_size():
    network = build_network(PaperSettings(), 64, 2)
    assert round(sum(weights.numel() for weights in network.parameters()), -4) == 1_670_000
    assert network(torch.rand(2, 64, 64, 64)).shape == (2, 2)
    shallow = build_network(PaperSettings(shallow=True), 64, 1)
    assert sum(isinstance(layer, torch.nn.Linear) for layer in shallow.modules()) == 1


@pytest.mark.parametrize("size", [2, 7, 20])
def test_default_network_takes_any_size(size):
    outputs = build_network(ConvnetSettings(), size, 3)(torch.zeros(2, size, size, size))
    assert outputs.shape == (2, 3)
    assert outputs.isfinite().all()


def test_batch_norm_equals_torchs():
    torch.manual_seed(0)
    ours, theirs = SharedBatchNorm(3), torch.nn.BatchNorm3d(3)
    for _ in range(2):
        x = (torch.randn(4, 3, 5, 5, 5) + 2).requires_grad_()
        upstream = torch.randn_like(x)
        outputs = [layer(x) for layer in (ours, theirs)]
        torch.testing.assert_close(*outputs)
        torch.testing.assert_close(*[torch.autograd.grad(y, x, upstream) for y in outputs])
    torch.testing.assert_close(ours.running_mean, theirs.running_mean)
    torch.testing.assert_close(ours.running_var, theirs.running_var)


@pytest.mark.parametrize(
    ("samples", "inputs", "channels", "kernel", "size"),
    [(3, 1, 2, 3, 20), (2, 2, 12, 4, 31), (2, 2, 4, 4, 12), (1, 2, 2, 3, 5)],
)
def test_narrow_layer_equals_torchs_layers(samples, inputs, channels, kernel, size):
    torch.manual_seed(0)
    layer = NarrowLayer(inputs, channels, kernel, 0.01)
    torch.nn.init.normal_(layer.norm.weight)
    torch.nn.init.normal_(layer.norm.bias)
    norm = torch.nn.BatchNorm3d(channels)
    norm.load_state_dict(layer.norm.state_dict())
    tail = torch.nn.LeakyReLU(0.01), torch.nn.AvgPool3d(2)
    stock = torch.nn.Sequential(copy.deepcopy(layer.convolution), norm, *tail).double()
    for _ in range(2):
        x = torch.rand(samples, inputs, size, size, size, requires_grad=inputs > 1)
        wanted = [x] * x.requires_grad
        ours, theirs = layer(x), stock(x.double())
        upstream = torch.randn_like(ours)
        found = ours, *torch.autograd.grad(ours, [*wanted, *layer.parameters()], upstream)
        expected = theirs, *torch.autograd.grad(theirs, [*wanted, *stock.parameters()], upstream)
        for one, other in zip(found, expected, strict=True):
            torch.testing.assert_close(
                one, other.float(), rtol=0, atol=1e-4 * other.abs().max().item()
            )
    with torch.no_grad():
        torch.testing.assert_close(layer.eval()(x), stock.eval()(x.double()).float())


def test_an_epoch_visits_every_training_tile_once():
    density = np.arange(5 * 4**3, dtype=np.float32).reshape(5, 4, 4, 4)
    batches = Batches(4, np.array([0, 2, 4]), 2, 5, shifted=False, seed=0)
    feed = Feed(batches, density, np.arange(5), torch.device("cpu"), "host")
    shares = [feed.load(step, rows) for step in range(5) for rows in (range(2), range(2, 5))]
    subcubes, cubes = (np.concatenate(part)[:24] for part in zip(*shares, strict=True))
    np.testing.assert_array_equal(np.sort(subcubes, axis=None), density[::2].ravel())
    np.testing.assert_array_equal(subcubes[:, 0, 0, 0] // 64, cubes)


def test_the_input_that_excites_a_linear_unit_most_is_its_weights():
    torch.manual_seed(0)
    network = Network()
    network.features, network.dense = lambda x: x.flatten(1), torch.nn.Linear(27, 7)
    weights = network.dense.weight.detach()
    expected = weights / weights.square().mean(1, keepdim=True).sqrt()
    torch.testing.assert_close(preferred_inputs(network, 3).flatten(1), expected, rtol=0, atol=0.1)


def test_learning_rate_warms_up_and_scales():
    paper = PaperSettings()
    assert learning_rate(paper, 32, 999, 1000) == 5e-4
    assert learning_rate(paper, 128, 500, 1000) == 1e-3
    assert learning_rate(paper, 128, 4, 1000) == pytest.approx(1e-4)
    assert learning_rate(ConvnetSettings(), 32, 999, 1000) < 1e-6
