"""A network, a summary function and an estimator from outside the package."""

import importlib.util
import json

import numpy as np
import pytest

import hpcosmo
from hpcosmo import UserError
from tests import support

MODULE = """
import numpy as np
from torch import nn

import hpcosmo


class Net(nn.Sequential):
    def __init__(self, size, targets):
        super().__init__(
            nn.Conv3d(1, 4, 2, bias=False), nn.BatchNorm3d(4), nn.ReLU(),
            nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(4, targets),
        )


def spreads(density, box_size):
    return {"spread": np.log(density).std(), "tails": np.quantile(density, [0.1, 0.9])}


class Moment(hpcosmo.Estimator):
    class Settings(hpcosmo.Settings):
        order: int = 2

    @classmethod
    def fit(cls, job, settings):
        train = job.split.train
        moments = job.map(lambda cube: np.mean(cube.density**settings.order), train)
        return {"line": np.polyfit(np.log(moments), job.labels[train], 1)}

    def predict(self, cube):
        moment = np.mean(cube.density**self.settings.order)
        return hpcosmo.Estimate(np.log(moment) * self.state["line"][0] + self.state["line"][1])
"""

CONFIG = """
[training]
targets = ["width"]
estimators = ["hybrid", "summaries", "mine:Moment"]
test_fraction = 0.2

[convnet]
network = "mine:Net"
sub_cube = 8
epochs = 60
batch_size = 9

[summaries]
function = "mine:spreads"
names = ["spread", "tails_*"]

[Moment]
order = -1
"""
READING = ["--box-size=100", "--scheme=cic"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The user's module and settings, and a dataset of lognormal grids whose width is the label."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.py").write_text(MODULE)
    (folder / "mine.toml").write_text(CONFIG)
    widths, noise = np.linspace(0.3, 1, 40), np.random.default_rng(0).normal(size=(40, 8, 8, 8))
    np.save(folder / "grids.npy", np.exp(widths[:, None, None, None] * noise))
    reading = hpcosmo.ReadOptions(box_size=100, scheme="cic")
    hpcosmo.preprocess(
        folder / "grids.npy", folder / "d.h5", params={"width": widths}, reading=reading
    )
    return folder


def imported(path):
    specification = importlib.util.spec_from_file_location("mine", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def mine(folder):
    return imported(folder / "mine.py")


@pytest.fixture(scope="module")
def on_two_ranks(folder):
    support.hpcosmo("train", "d.h5", "-o", "two", "--config=mine.toml", cwd=folder, ranks=2)
    return folder / "two"


def train(folder, mine, output=None, **changes):
    own = {"convnet.network": mine.Net, "summaries.function": mine.spreads} | changes
    estimators = ["hybrid", "summaries", mine.Moment]
    config = folder / "mine.toml"
    return hpcosmo.train(
        folder / "d.h5", output, estimators=estimators, config=config, overrides=own
    )


def test_names_on_two_ranks_learn_as_objects_do_on_one(folder, mine, on_two_ranks):
    scores = json.loads((on_two_ranks / "metrics.json").read_text())["estimators"]
    errors = {name: one["width"]["mean_relative_error"] for name, one in scores.items()}
    baseline = errors.pop("prior_mean")
    assert errors.keys() == {"convnet", "hybrid", "summaries", "Moment"}
    assert max(errors.values()) < baseline / 2.5

    run = train(folder, mine, folder / "one")
    assert run.model.state["summary_names"].tolist() == ["spread", "tails_0", "tails_1"]
    assert run.models["Moment"].settings.order == -1
    weights = hpcosmo.load_model(on_two_ranks, "convnet").state
    for name in ("network.module.0.weight", "network.module.1.running_var"):
        np.testing.assert_allclose(run.models["convnet"].state[name], weights[name], atol=1e-3)


def test_a_model_runs_only_code_that_its_user_names(folder, mine, on_two_ranks):
    cube = hpcosmo.open_dataset(folder / "d.h5").cube(30)
    with pytest.raises(UserError, match="give --code mine:Net"):
        hpcosmo.load_model(on_two_ranks).predict_cube(cube)
    expected = hpcosmo.load_model(on_two_ranks, code=[mine.Net, mine.spreads]).predict_cube(cube)
    arguments = "two", "grids.npy", "--index=30", *READING, "--code=mine:Net", "--code=mine:spreads"
    (found,) = json.loads(support.hpcosmo("predict", *arguments, "--json", cwd=folder).stdout)
    assert found["width"]["value"] == pytest.approx(expected["width"]["value"], rel=1e-5)


def test_changed_code_is_not_taken_for_the_old(folder, tmp_path):
    def train_with(power):
        changes = {"training.targets": ["width"], "summaries.function": power}
        return hpcosmo.train(folder / "d.h5", tmp_path, estimators=["summaries"], overrides=changes)

    def moment(density, box_size):
        return np.mean(density**2)

    assert "moment" in train_with(moment).model.state["summary_names"]

    def moment(density, box_size):
        return np.mean(density**3)

    with pytest.raises(UserError, match=r"code\.moment was"):
        train_with(moment)


def test_a_module_can_be_given_ready_made_and_is_left_as_it_was(folder, mine):
    network = mine.Net(8, 1)
    before = network[0].weight.detach().clone()
    run = train(folder, mine, **{"convnet.network": network, "convnet.epochs": 1})
    assert (network[0].weight == before).all()
    assert (
        0
        < np.abs(run.models["convnet"].state["network.module.0.weight"] - before.numpy()).max()
        < 0.02
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"convnet.network": "nowhere:Net"}, "nowhere:Net: cannot be imported"),
        ({"convnet.network": "Net"}, "as 'module:name'"),
        ({"convnet.network": "torch.nn:Identity"}, "a column for each target"),
        ({"summaries.function": lambda density, box: {"spread": np.nan}}, "must be finite"),
        ({"summaries.names": ["sprad"]}, "matches none"),
        ({"Moment.ordr": 1}, "did you mean 'order'"),
    ],
)
def test_mistakes_are_named(folder, mine, changes, cause):
    with pytest.raises(UserError, match=cause):
        train(folder, mine, **changes)
