"""Targets that other targets determine, such as Ωb in a suite where it is 0.157 Ωm."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hpcosmo.estimators.hybrid.training_set import TrainingSet
from hpcosmo.estimators.suite_prior import SuitePrior
from hpcosmo.inference.likelihood import Columns
from hpcosmo.inference.posterior import Posterior
from hpcosmo.inference.regression import Polynomial, fit_polynomial


@dataclass(frozen=True)
class Derived:
    names: np.ndarray
    values: Polynomial  # in the scaled parameters
    scatter: np.ndarray

    @classmethod
    def of(cls, cubes: TrainingSet, labels: Columns) -> Self:
        values = np.column_stack([*labels.values()])
        polynomial, misses = fit_polynomial(cubes.points, values, cubes.simulations)
        scatter = np.sqrt((misses**2).mean(axis=0)) + 1e-4 * values.std(axis=0)
        return cls(np.array(list(labels)), polynomial, scatter)

    def added(self, posterior: Posterior, prior: SuitePrior, targets: list[str]) -> Posterior:
        """With a column for each, among the targets'. They have no bounds of their own."""
        held = {name: np.full(len(posterior.weights), one) for name, one in posterior.held.items()}
        columns = dict(zip(posterior.names, posterior.samples.T, strict=True))
        values = self.values(prior.scaled(columns | held))
        values += self.scatter * np.random.default_rng(0).standard_normal(values.shape)
        columns.update(zip(self.names.tolist(), values.T, strict=True))
        spans = {name: (one.min(), one.max()) for name, one in columns.items()} | posterior.ranges
        order = list(dict.fromkeys([*targets, *columns]))
        samples = np.column_stack([columns[name] for name in order])
        return replace(posterior, ranges={name: spans[name] for name in order}, samples=samples)
