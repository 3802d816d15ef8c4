import numpy as np
import pytest

from hpcosmo.report.metrics import score_parameter


def test_worked_example():
    truth, values, errors = np.array([[1, 2, 4, 5], [1.1, 1.6, 4, 7], [0.2, 0.3, 0.1, 1]])
    intervals = values[:, None, None] + errors[:, None, None] * [[-1, 1], [-1.96, 1.96]]
    assert score_parameter("omega_m", truth, values, intervals) == pytest.approx(
        {"mean_relative_error": 0.175, "bias": 0.075, "coverage_68": 0.5, "coverage_95": 0.75}
    )


def test_redshift_errors_are_over_one_plus_z():
    scores = score_parameter("redshift", np.array([0, 3]), np.array([0.1, 2.6]), np.ones((2, 2, 2)))
    assert scores["mean_relative_error"] == pytest.approx(0.1)
