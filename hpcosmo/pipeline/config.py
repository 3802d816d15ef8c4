"""The configuration of a run: a preset or a TOML file, with overrides."""

import tomllib
import zlib
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self

import tomli_w
from pydantic import Field, model_validator

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.files import check_stamp, stamp, write_text
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.prior import Prior
from hpcosmo.dataset.geometry import Binning
from hpcosmo.estimators import settings as estimators
from hpcosmo.pipeline.suite_settings import SuiteSettings

FORMAT_VERSION = 2

# What format 1 meant by the keys that it lacked.
_FORMAT_1 = {"suite": {"vary_solver": False}}

_PRESETS = files("hpcosmo.pipeline") / "presets"


# What a check does not take over from the suite, and how many simulations it has by default.
_CHECK_DEFAULTS = {"vary_solver": False, "covariance_runs": 0, "simulations": 30}
_OF_ONE_SOLVER = {"steps", "sharpening", "softening", "pair_reach"}
CheckName = Annotated[str, Field(pattern=r"^\w[\w.-]{0,60}$")]


class Config(Settings):
    suite: SuiteSettings = SuiteSettings()
    # Further suites, only ever scored, each given as changes to `suite`.
    checks: dict[CheckName, dict[str, Any]] = Field(default={})
    prior: Prior = Prior()
    binning: Binning = Binning()
    training: estimators.TrainingSettings = estimators.TrainingSettings()
    likelihood: estimators.LikelihoodSettings = estimators.LikelihoodSettings()
    convnet: estimators.ConvnetSettings = estimators.ConvnetSettings()
    paper: estimators.PaperSettings = estimators.PaperSettings()
    double_basis: estimators.DoubleBasisSettings = estimators.DoubleBasisSettings()
    runtime: estimators.RuntimeSettings = estimators.RuntimeSettings()

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.check_configs()
        return self

    def check_configs(self) -> dict[str, Self]:
        """The configuration of each check that has simulations. Each has its own seed."""
        configs = {}
        for name, changes in self.checks.items():
            if changes.get("simulations") != 0:
                seed = {"seed": zlib.crc32(f"{self.suite.seed} {name}".encode())}
                table = self.suite.as_dict() | _CHECK_DEFAULTS | seed
                if changes.get("solver", self.suite.solver) != self.suite.solver:
                    table = {key: table[key] for key in table.keys() - _OF_ONE_SOLVER}
                suite = SuiteSettings.checked(table | changes, f"checks.{name}")
                configs[name] = self.model_copy(update={"suite": suite, "checks": {}})
        return configs

    def estimator_settings(self, name: str) -> Settings:
        if factor := estimators.SIZE_CHECKS.get(name):
            size = max(2, round(factor * self.convnet.sub_cube))
            return self.convnet.model_copy(update={"sub_cube": size})
        section = "convnet" if name == "hybrid" else name
        return getattr(self, section, estimators.PriorMeanSettings())

    def sections(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name).as_dict() for name in names}


def load_config(source: str, overrides: Sequence[str] = ()) -> Config:
    """`source` is a preset's name or a file; each override is 'section.key=value'."""
    return override(read_tables(source), overrides, source)


def read_tables(source: str) -> dict[str, Any]:
    presets = {item.name.removesuffix(".toml"): item for item in _PRESETS.iterdir()}
    file = presets.get(source, Path(source))
    if not file.is_file():
        raise UserError(f"{source}: is neither a file nor a preset; {suggest(source, presets)}")
    try:
        tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{source}: is not valid TOML in UTF-8: {error}") from None
    versions = {key: tables.pop(key, value) for key, value in stamp(FORMAT_VERSION).items()}
    check_stamp(Path(source), versions, FORMAT_VERSION)
    if versions["format_version"] == 1:
        tables = merged(_FORMAT_1, tables)
    base = tables.pop("preset", None)
    if base is None:
        return tables
    if str(base) not in presets:
        raise UserError(f"{source}: unknown preset '{base}'; {suggest(str(base), presets)}")
    return merged(read_tables(base), tables)


def override(tables: dict[str, Any], overrides: Sequence[str], source: object) -> Config:
    for assignment in overrides:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise UserError(f"--set {assignment}: write KEY=VALUE, such as suite.steps=10")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text.strip()  # a string whose quotes the shell took
        for name in reversed(key.strip().split(".")):
            value = {name: value}
        tables = merged(tables, value)
    return Config.checked(tables, source)


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def write_config(path: Path, tables: dict[str, Any]) -> None:
    write_text(path, tomli_w.dumps(stamp(FORMAT_VERSION) | tables))
