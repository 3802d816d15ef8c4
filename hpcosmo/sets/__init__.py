"""Learning on sample sets and functions, as scikit-learn estimators. Knows no cosmology."""

from hpcosmo.core.lazy import loader

_HOMES = {
    "CosineProjection": "double_basis",
    "DoubleBasisRegressor": "double_basis",
    "FuSSO": "fusso",
    "GroupAnomalyDetector": "anomalies",
    "SupportDistributionClassifier": "machines",
    "SupportDistributionRegressor": "machines",
    "divergence_matrix": "divergences",
    "kl_divergence": "divergences",
    "l2_divergence": "divergences",
    "renyi_divergence": "divergences",
}

__all__: list[str] = []
__all__ += _HOMES
__getattr__ = loader(__name__, _HOMES)


def __dir__() -> list[str]:
    return sorted(__all__)
