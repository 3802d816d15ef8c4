"""Training on a table of ready summaries."""

import numpy as np
import pytest

import hpcosmo
from hpcosmo import UserError

NOISE = 0.01


def columns(rows, seed=0):
    """Two noisy mixtures of ln Ωm and ln σ8, in very small units, and one column of noise."""
    rng = np.random.default_rng(seed)
    omega_m, sigma_8 = rng.uniform(0.2, 0.4, rows), rng.uniform(0.7, 0.9, rows)
    x, y, noise = np.log(omega_m), np.log(sigma_8), NOISE * rng.normal(size=(3, rows))
    summaries = 1e-15 * (np.array([x + y, x - y, 0 * x]) + noise)
    return {"Omega_m": omega_m, "sigma8": sigma_8} | dict(
        zip(["s1", "s2", "s3"], summaries, strict=True)
    )


def save(path, table):
    np.savetxt(path, np.transpose([*table.values()]), delimiter=",", header=",".join(table))
    return path


def test_errors_are_those_of_the_noise_from_a_file_or_from_memory(tmp_path):
    run = hpcosmo.train(save(tmp_path / "table.csv", columns(1000)), tmp_path / "run")
    expected = NOISE / np.sqrt(2) * np.sqrt(2 / np.pi)  # the mean of |ε1 ± ε2| / 2
    for scores in (*run.scores["summaries"].values(), *run.scores["hybrid"].values()):
        assert scores["mean_relative_error"] == pytest.approx(expected, rel=0.2)
        assert scores["coverage_68"] == pytest.approx(0.68, abs=0.12)
    assert (
        hpcosmo.train(columns(1000), estimators=["summaries"]).scores.items() <= run.scores.items()
    )
    assert "1000 rows of summaries" in hpcosmo.write_report(tmp_path / "run").report.read_text()

    fresh = columns(3, seed=1)
    fresh["s1"][1] *= -20
    first, odd, _ = hpcosmo.predict(save(tmp_path / "new.csv", fresh), tmp_path / "run")
    assert first.prediction["omega_m"]["value"] == pytest.approx(fresh["Omega_m"][0], rel=0.03)
    assert "far outside the training set" in str(odd.refusal)
    with pytest.raises(UserError, match="lack a finite value for s2, s3"):
        run.model.predict_summaries({"s1": 0.0})
    with pytest.raises(UserError, match="other data than this table"):
        hpcosmo.train(columns(1000, seed=2), tmp_path / "run")


def test_rows_of_one_simulation_and_repeated_rows_stay_together():
    table = {name: values.repeat(2) for name, values in columns(100).items()}
    assert hpcosmo.train(table).cubes["test"] == 20
    with pytest.raises(UserError, match="4 simulations are too few"):
        hpcosmo.train(columns(100) | {"simulation": np.arange(100) % 4})


def test_summaries_are_chosen_by_name_and_may_be_vectors():
    table = columns(50)
    table = {"omega_m": table["Omega_m"], "pk": np.c_[table["s1"], table["s2"]], "x": table["s3"]}
    changes = {"training.targets": ["omega_m"], "summaries.names": ["pk_*"]}
    assert hpcosmo.train(table, overrides=changes).model.description.summaries == ["pk_0", "pk_1"]
    with pytest.raises(UserError, match="needs grids"):
        hpcosmo.train(table, overrides=changes, estimators=["convnet"])
