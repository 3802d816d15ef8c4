"""The likelihood of ln P in bands, under the suite's prior."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from hpcosmo.cosmology.spectra import SpectrumTable
from hpcosmo.estimators.estimator import Conditions, Estimate
from hpcosmo.estimators.likelihood.bands import Bands
from hpcosmo.estimators.likelihood.maximise import PARAMETERS, log_misfit
from hpcosmo.estimators.posteriors import as_estimate, with_relative_errors
from hpcosmo.estimators.suite_prior import SuitePrior
from hpcosmo.inference.likelihood import Likelihood
from hpcosmo.inference.regression import Polynomial, fit_polynomial

_NODES = 12  # for each parameter


@dataclass(frozen=True)
class BandModel:
    prior: SuitePrior
    mean: Polynomial  # of ln P
    covariance: np.ndarray

    @classmethod
    def of(
        cls,
        prior: SuitePrior,
        table: SpectrumTable,
        bands: Bands,
        solver_ratio: np.ndarray,
        covariance: np.ndarray,
    ) -> Self:
        """The theory becomes a polynomial, which gives thousands of points a call."""
        axes = [np.unique(np.linspace(low, high, _NODES)) for low, high in table.bounds]
        nodes = np.array(list(product(*axes)))
        means = np.array([-log_misfit(table, bands, 1 / solver_ratio, node) for node in nodes])
        points = prior.scaled(dict(zip(PARAMETERS, nodes.T, strict=True)))
        return cls(prior, fit_polynomial(points, means, np.arange(len(nodes)))[0], covariance)

    def estimate(
        self, band_power: np.ndarray, targets: list[str], conditions: Conditions
    ) -> Estimate:
        likelihood = Likelihood(
            observed=np.log(band_power),
            mean=lambda columns: self.mean(self.prior.scaled(columns)),
            covariance=lambda _: self.covariance,
            ranges=self.prior.ranges,
            log_prior=self.prior.log_density,
        )
        likelihood = with_relative_errors(likelihood, targets, conditions.relative_errors)
        best = likelihood.best_fit()
        posterior = likelihood.posterior(best, f"P(k) in {len(band_power)} bands")
        return as_estimate(posterior, targets, best.chi_squared)
