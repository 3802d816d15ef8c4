"""The suite behind the shipped model. Fitting it takes an hour of runs, which no test makes."""

import numpy as np
import pytest
from mpi4py import MPI

import hpcosmo
from hpcosmo.models.dark_matter.initial_modes import realised_variances
from hpcosmo.models.dark_matter.linear_bands import LinearBands
from hpcosmo.models.dark_matter.observation import Sampling
from hpcosmo.models.dark_matter.solvers import Solver
from hpcosmo.models.dark_matter.summary_emulator import UNIT_CELLS
from hpcosmo.pipeline.dark_matter.design import design
from hpcosmo.pipeline.dark_matter.runs import (
    load_results,
    path_of,
    run_missing,
    spectra_of,
)

MODEL = hpcosmo.load_model()


@pytest.fixture(scope="module")
def small_boxes():
    return [run for run in design(0.25) if run.kind == "box" and run.cells == 32]


def test_a_longer_suite_keeps_a_shorter_ones_runs():
    short, long = ({run.name: run for run in design(share)} for share in (0.02, 0.05))
    assert all(long[name] == run for name, run in short.items())
    assert len(long) > 2 * len(short)


def test_linear_variances_scatter_as_the_box_expects(small_boxes):
    run = small_boxes[0]
    power = MODEL.linear_table.initial_power(run.parameters)
    found = [realised_variances(run.settings, power, [seed], 32) for seed in range(150)]
    bands, spectra = LinearBands(run.settings.box_size, 32), spectra_of(run, MODEL.linear_table)
    scatter = np.sqrt(bands.log_covariance(spectra).diagonal())
    ratios = found / bands.variances(spectra)[-1]
    assert (abs(ratios.mean(axis=0) - 1) < 3.5 * scatter / 150**0.5 + 1e-3).all()
    np.testing.assert_allclose(ratios.std(axis=0), scatter, rtol=0.25)


def test_runs_resume_and_give_what_the_shipped_model_was_fitted_to(small_boxes, tmp_path):
    runs = small_boxes[:2]
    run_missing(runs[:1], MODEL.linear_table, tmp_path, MPI.COMM_SELF)
    written = path_of(runs[0], tmp_path).stat().st_mtime_ns
    run_missing(runs, MODEL.linear_table, tmp_path, MPI.COMM_SELF)
    assert path_of(runs[0], tmp_path).stat().st_mtime_ns == written
    for run, _, summaries, linear in load_results(runs, tmp_path):
        level = MODEL.summary_models(Sampling(run.settings.box_size, 32, 32))[0]
        spectra = spectra_of(run, MODEL.linear_table)
        changes = np.log(linear / level.bands.variances(spectra)[-1])
        expected = level.emulator.mean(level.points(spectra, Solver.of(run.settings), changes))
        misses = summaries[:, : expected.shape[1]] - expected
        noise = level.emulator.phase_noise.mean * (UNIT_CELLS / 32) ** 3
        assert np.mean(misses.T * np.linalg.solve(noise, misses.T)) < 3


def test_too_small_a_suite_is_refused(tmp_path):
    with pytest.raises(hpcosmo.UserError, match=r"between 0\.25 and 100"):
        hpcosmo.build_model(tmp_path, 0.01)
