"""A posterior, as weighted samples."""

from dataclasses import dataclass, field

import numpy as np

Ranges = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class Posterior:
    """Weighted samples of the parameters that a fit left free.

    - `ranges`: the bounds of the prior, by name, in the order of the columns. The targets come
      first, and the rest were marginalised
    - `samples`: by (sample, parameter)
    - `weights`: of the samples; they sum to 1
    - `log_density`: at each sample, up to a constant
    - `held`: the parameters that were held at stated values
    - `chi_squared`, `degrees_of_freedom`: of the best fit, if there is one
    - `summaries`: words for what was fitted
    """

    ranges: Ranges
    samples: np.ndarray = field(repr=False)
    weights: np.ndarray = field(repr=False)
    log_density: np.ndarray = field(repr=False)
    held: dict[str, float] = field(default_factory=dict)
    chi_squared: float | None = None
    degrees_of_freedom: int | None = None
    summaries: str = ""

    @property
    def names(self) -> list[str]:
        """Of the columns."""
        return list(self.ranges)

    @property
    def mean(self) -> np.ndarray:
        """Of each column."""
        return self.weights @ self.samples

    @property
    def covariance(self) -> np.ndarray:
        """Between the columns."""
        offsets = self.samples - self.mean
        return (offsets.T * self.weights) @ offsets

    def interval(self, name: str, probability: float) -> tuple[float, float]:
        """The shortest interval that holds this much of one parameter's posterior."""
        values = self.samples[:, self.names.index(name)]
        order = np.argsort(values)
        below = np.cumsum(self.weights[order]) - self.weights[order] / 2
        starts = np.linspace(0, 1 - probability, 65)
        low, high = np.interp([starts, starts + probability], below, values[order])
        # Sampling noise should not move an interval far from the centre for a negligible gain.
        excess = (high - low) * (1 + 0.2 * (starts / (1 - probability) - 0.5) ** 2)
        bounds = self.ranges[name]
        low[0], high[-1] = np.where(np.isfinite(bounds), bounds, (low[0], high[-1]))
        return float(low[excess.argmin()]), float(high[excess.argmin()])

    def rank(self, name: str, value: float) -> float:
        """The share of one parameter's posterior that lies below a value."""
        return float(self.weights @ (self.samples[:, self.names.index(name)] < value))
