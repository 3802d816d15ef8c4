import pytest

from hpcosmo import UserError
from hpcosmo.pipeline.config import load_config, write_config


def test_paper_preset_is_the_papers_suite():
    config = load_config("paper")
    suite = config.suite
    assert (suite.simulations, suite.particles, suite.box_size, suite.steps) == (500, 512, 512, 20)
    assert (config.binning.grid, config.paper.sub_cube, suite.force_mesh) == (256, 64, 1024)


def test_a_file_builds_on_a_preset_and_overrides_win(tmp_path):
    (path := tmp_path / "mine.toml").write_text(
        '\ufeffpreset = "paper"\nsuite.steps = 5\nsuite.seed = 3'
    )
    config = load_config(str(path), ["suite.seed=4", "likelihood.theory=hmcode"])
    assert (config.suite.particles, config.suite.steps, config.suite.seed) == (512, 5, 4)
    assert config.likelihood.theory == "hmcode"


@pytest.mark.parametrize(
    "preset", ["demo", "workstation", "paper", "redshift-demo", "paper-redshift"]
)
def test_resolved_config_loads_again(tmp_path, preset):
    config = load_config(preset)
    write_config(tmp_path / "config.toml", config.as_dict())
    assert load_config(str(tmp_path / "config.toml")) == config


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("suite.partcles=8", "suite: unknown key 'partcles'; did you mean 'particles'"),
        ("steps=8", "did you mean 'suite.steps'"),
        ("convent.epochs=1", "did you mean 'convnet'"),
        ("suite.particles=33", "suite.particles: .* multiple of 2"),
        ("suite.box_size=nan", "suite.box_size"),
        ("prior.omega_m.low=0.5", "must not exceed"),
        ("prior.h=70", "h must lie between"),
        ("training.estimators=['convnt']", "did you mean 'convnet'"),
        ("prior.h={low=0.8,high=0.6}", "must not exceed"),
        ("checks.mine.solver=tree", "checks.mine: solver"),
        ("checks.a/b.steps=3", "should match"),
        ("suite.softening=0.1", "need solver = 'p3m'"),
        ("binning.basis_radius=5", "needs sets"),
        ("suite.steps", "KEY=VALUE"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config("demo", [override])


def test_unknown_preset():
    with pytest.raises(UserError, match="did you mean 'demo'"):
        load_config("dmeo")
