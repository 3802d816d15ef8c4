"""The number of galaxies in a halo from its other properties, by support vector regression."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.text_table import Layout, Row, count_numbers, plain_name, read_table

_COUNTS = "ngal ngals ngalaxies galaxies numgal numgalaxies richness"
_LABELS = {"", "id", "haloid", "index", "name", "halo", "x", "y", "z"}
_FEWEST_ROWS, _MOST_FITTED, _MOST_TUNED = 20, 8000, 1500
_CHOICES = {"C": [1, 10, 100], "gamma": [0.003, 0.03, 0.3]}


@dataclass(frozen=True)
class Occupation:
    properties: list[str]
    regressor: Pipeline
    scale: float  # of the square roots of the counts, which is what is learnt
    rms_error: float = 0.0  # on held-out halos
    rms_error_of_mean: float = 0.0

    def counts(self, values: np.ndarray) -> np.ndarray:
        return (self.scale * self.regressor.predict(values).clip(0)) ** 2

    def predict_table(self, path: Path) -> np.ndarray:
        layout, rows = read_table(path)
        columns = [_column(layout, name) for name in self.properties]
        return self.counts(layout.finite_numbers(rows, columns))


def fit_occupation(path: Path, target: str | None, properties: list[str]) -> Occupation:
    """By default from every numeric column but names and coordinates. A fifth is held out."""
    layout, rows = read_table(path)
    wanted = _column(layout, target) if target else layout.find_column(_COUNTS.split())
    if wanted is None:
        raise UserError(f"{path}: has no column headed n_gal; name the counts with --target")
    columns = [_column(layout, name) for name in properties] or _properties(layout, rows)
    columns = [column for column in columns if column != wanted]
    table = layout.finite_numbers(rows, [wanted, *columns])
    if len(table) < _FEWEST_ROWS or not columns or table[:, 0].min() < 0:
        raise UserError(f"{path}: needs {_FEWEST_ROWS} halos, with properties and counts from 0 up")
    rng = np.random.default_rng(0)
    test, train = np.split(rng.permutation(table), [len(table) // 5])
    scaling = make_pipeline(_compression(train[:, 1:]), StandardScaler())
    inputs, roots = scaling.fit_transform(train[:, 1:]), np.sqrt(train[:, 0])
    # Where not all fit, unusual halos, such as the few massive ones, are the likelier to stay.
    order = np.argsort(rng.exponential(size=len(inputs)) / (1 + (inputs**2).sum(axis=1)))
    tuned, fitted, scale = order[:_MOST_TUNED], order[:_MOST_FITTED], roots.std() or 1.0
    tuned = rng.permutation(tuned)
    search = GridSearchCV(SVR(), _CHOICES, scoring="neg_mean_squared_error", cv=3, refit=False)
    best = search.fit(inputs[tuned], roots[tuned] / scale).best_params_
    regressor = make_pipeline(scaling, SVR(**best).fit(inputs[fitted], roots[fitted] / scale))
    model = Occupation([layout.names[column] for column in columns], regressor, scale)
    misses = model.counts(test[:, 1:]) - test[:, 0], train[:, 0].mean() - test[:, 0]
    errors = (float(np.sqrt(np.mean(one**2))) for one in misses)
    return Occupation(model.properties, regressor, scale, *errors)


def _compression(values: np.ndarray) -> FunctionTransformer:
    """Logarithms of properties that span decades, by a function that takes any number."""
    sizes = np.abs(values)
    unit = np.array([np.quantile(row[row > 0], 0.05) if row.any() else 1.0 for row in sizes.T])
    return FunctionTransformer(lambda given: np.arcsinh(given / unit))


def _properties(layout: Layout, rows: list[Row]) -> list[int]:
    return [
        column
        for column, name in enumerate(layout.names)
        if plain_name(name) not in _LABELS
        and 2 * count_numbers([row.cells[column] for row in rows[:100]]) > len(rows[:100])
    ]


def _column(layout: Layout, name: str) -> int:
    column = layout.find_column([plain_name(name)])
    if column is None:
        raise UserError(f"{layout.path}: has no column '{name}'; {suggest(name, layout.names)}")
    return column
