"""The number of galaxies in a halo from its other properties, by support vector regression."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.text_table import count_numbers, plain_name, read_table

HaloTable: TypeAlias = str | os.PathLike[str] | Mapping[str, ArrayLike]

_COUNTS = "ngal ngals ngalaxies galaxies numgal numgalaxies richness"
_LABELS = {"", "id", "haloid", "index", "name", "halo", "x", "y", "z"}
_FEWEST_ROWS, _MOST_FITTED, _MOST_TUNED = 20, 8000, 1500
_CHOICES = {"C": [1, 10, 100], "gamma": [0.003, 0.03, 0.3]}


@dataclass(frozen=True)
class Occupation:
    """A fitted number of galaxies per halo.

    - `properties`: the names of the columns that it takes
    - `rms_error`: of the counts, on held-out halos
    - `rms_error_of_mean`: the same for the mean count, which ignores the properties
    """

    properties: list[str]
    units: list[str]  # as their headings state them
    regressor: Pipeline
    scale: float  # of the square roots of the counts, which is what is learnt
    rms_error: float = 0.0
    rms_error_of_mean: float = 0.0

    def predict(self, halos: HaloTable) -> np.ndarray:
        """The expected count for each halo of a text table, or of a dict of columns."""
        table = _Columns(halos)
        columns = [table.find(name) for name in self.properties]
        for column, trained in zip(columns, self.units, strict=True):
            if trained and table.unit(column) not in ("", trained):
                raise UserError(
                    f"{table.source}: has '{table.headings[column]}', where the counts were learnt "
                    f"from {trained}; convert that column"
                )
        return self._counts(table.numbers(columns))

    def _counts(self, values: np.ndarray) -> np.ndarray:
        return (self.scale * self.regressor.predict(values).clip(0)) ** 2


def fit_occupation(halos: HaloTable, target: str | None, properties: Sequence[str]) -> Occupation:
    """By default from every numeric column but names and coordinates. A fifth is held out."""
    table = _Columns(halos)
    plain = [plain_name(name) for name in table.names]
    target = target or next((name for name in _COUNTS.split() if name in plain), None)
    if target is None:
        raise UserError(f"{table.source}: has no column headed n_gal; name it with --target")
    counts = table.find(target)
    columns = [table.find(name) for name in properties]
    columns = columns or [n for n in table.numeric if plain[n] not in _LABELS]
    columns = [column for column in columns if column != counts]
    values = table.numbers([counts, *columns])
    if len(values) < _FEWEST_ROWS or not columns or values[:, 0].min() < 0:
        raise UserError(
            f"{table.source}: needs {_FEWEST_ROWS} halos, with properties and counts from 0 up"
        )
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(values), [len(values) // 5])
    regressor, scale = _fit_roots(train[:, 1:], train[:, 0], rng)
    names, units = [table.names[n] for n in columns], [table.unit(n) for n in columns]
    model = Occupation(names, units, regressor, scale)
    return replace(
        model,
        rms_error=_rms(model._counts(test[:, 1:]) - test[:, 0]),
        rms_error_of_mean=_rms(train[:, 0].mean() - test[:, 0]),
    )


class _Columns:
    """A text table or a dict of arrays."""

    def __init__(self, halos: HaloTable) -> None:
        if isinstance(halos, str | os.PathLike):
            layout, rows = read_table(Path(halos))
            self.source, self.names, self.headings = str(halos), layout.names, layout.headings
            self._read = lambda columns: layout.finite_numbers(rows, columns)
            samples = [[row.cells[n] for row in rows[:100]] for n in range(len(self.names))]
            is_numeric = [2 * count_numbers(cells) > len(cells) for cells in samples]
        else:
            self.source, self.names, self.headings = "the halos", list(halos), list(halos)
            arrays = [np.asarray(halos[name]) for name in self.names]
            if len({len(np.atleast_1d(array)) for array in arrays}) != 1:
                raise UserError("the halos: need columns of one length")
            self._read = lambda columns: np.column_stack([arrays[n] for n in columns])
            is_numeric = [array.ndim == 1 and array.dtype.kind in "fiu" for array in arrays]
        self.numeric = [n for n, numeric in enumerate(is_numeric) if numeric]

    def find(self, name: str) -> int:
        if name in self.names:
            return self.names.index(name)
        plain = [plain_name(own) for own in self.names]
        if plain_name(name) not in plain:
            raise UserError(f"{self.source}: has no column '{name}'; {suggest(name, self.names)}")
        return plain.index(plain_name(name))

    def unit(self, column: int) -> str:
        found = re.search(r"[\[(](.*)[\])]", self.headings[column])
        return "".join(found[1].lower().split()) if found else ""

    def numbers(self, columns: list[int]) -> np.ndarray:
        values = self._read(columns)
        is_numeric = values.dtype.kind in "fiu" and values.shape[1] == len(columns)
        if not (is_numeric and np.isfinite(values).all()):
            raise UserError(f"{self.source}: need one finite number for each halo and property")
        return values.astype(float)


def _fit_roots(
    properties: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> tuple[Pipeline, float]:
    """A regressor of √counts over their spread, and that spread."""
    scaling = make_pipeline(_compression(properties), StandardScaler())
    inputs, roots = scaling.fit_transform(properties), np.sqrt(counts)
    scale = roots.std() or 1.0
    # Where not all fit, unusual halos, such as the few massive ones, are the likelier to stay.
    order = np.argsort(rng.exponential(size=len(inputs)) / (1 + (inputs**2).sum(axis=1)))
    tuned, fitted = rng.permutation(order[:_MOST_TUNED]), order[:_MOST_FITTED]
    search = GridSearchCV(SVR(), _CHOICES, scoring="neg_mean_squared_error", cv=3, refit=False)
    best = search.fit(inputs[tuned], roots[tuned] / scale).best_params_
    return make_pipeline(scaling, SVR(**best).fit(inputs[fitted], roots[fitted] / scale)), scale


def _compression(values: np.ndarray) -> FunctionTransformer:
    """Logarithms of properties that span decades, by a function that takes any number."""
    sizes = np.abs(values)
    unit = np.array([np.quantile(row[row > 0], 0.05) if row.any() else 1.0 for row in sizes.T])
    return FunctionTransformer(lambda given: np.arcsinh(given / unit))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
