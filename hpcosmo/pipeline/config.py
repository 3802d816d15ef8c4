"""The configuration of a run: a preset or a TOML file, with overrides."""

import os
import tomllib
import zlib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias

import tomli_w
from pydantic import Field, model_validator

from hpcosmo.core import upgrades
from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.files import check_stamp, stamp, write_text
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.prior import Prior
from hpcosmo.dataset.geometry import Binning
from hpcosmo.estimators import settings as estimators
from hpcosmo.pipeline.suite_settings import SuiteSettings

FORMAT_VERSION = 2

# A preset's name, a TOML file, or its tables.
ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, object]
# {"suite.steps": 10}, or ["suite.steps=10"] as on the command line.
Overrides: TypeAlias = Mapping[str, object] | Sequence[str]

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


def load_config(
    source: ConfigSource, overrides: Overrides | None = None, device: str | None = None
) -> Config:
    return override(read_tables(source), overrides, device, name_of(source))


def name_of(source: ConfigSource | None) -> str:
    """For messages."""
    return "the settings" if source is None or isinstance(source, Mapping) else os.fspath(source)


def read_tables(source: ConfigSource) -> dict[str, Any]:
    """The tables of a source, on top of those of any preset that it names."""
    presets = {item.name.removesuffix(".toml"): item for item in _PRESETS.iterdir()}
    name = name_of(source)
    if isinstance(source, Mapping):
        tables = dict(source)
    elif (file := presets.get(name, Path(name))).is_file():
        try:
            tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{name}: is not valid TOML in UTF-8: {error}") from None
    else:
        raise UserError(f"{name}: is neither a file nor a preset; {suggest(name, presets)}")
    versions = {key: tables.pop(key, value) for key, value in stamp(FORMAT_VERSION).items()}
    check_stamp(Path(name), versions, FORMAT_VERSION)
    tables = upgrades.config(tables, versions["format_version"])
    base = tables.pop("preset", None)
    if base is None:
        return tables
    if str(base) not in presets:
        raise UserError(f"{name}: unknown preset '{base}'; {suggest(str(base), presets)}")
    return merged(read_tables(str(base)), tables)


def override(
    tables: dict[str, Any], overrides: Overrides | None, device: str | None, source: str
) -> Config:
    if isinstance(overrides, Mapping):
        changes = list(overrides.items())
    else:
        changes = list(map(_parse_assignment, overrides or ()))
    if device:
        changes.append(("runtime.device", device))
    for key, value in changes:
        change: Any = value
        for name in reversed(key.strip().split(".")):
            change = {name: change}
        tables = merged(tables, change)
    return Config.checked(tables, source)


def _parse_assignment(assignment: str) -> tuple[str, object]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise UserError(f"--set {assignment}: write KEY=VALUE, such as suite.steps=10")
    try:
        return key, tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key, text.strip()  # a string whose quotes the shell took


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def write_config(path: Path, tables: dict[str, Any]) -> None:
    write_text(path, tomli_w.dumps(stamp(FORMAT_VERSION) | tables))
