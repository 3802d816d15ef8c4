import json

import numpy as np
import pytest

from hpcosmo import UserError
from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.estimators.likelihood import covariance
from hpcosmo.estimators.likelihood.bands import Bands
from hpcosmo.pipeline.fit import fit_spectrum_file
from hpcosmo.statistics.shells import Shells
from tests.support import hpcosmo

FIXED = FixedParameters(h=0.6711, n_s=0.9624, omega_b=0.049)
SHELLS = Shells(79)


@pytest.fixture(scope="module")
def columns(cosmology):
    """k, P and modes of a noiseless 1 Gpc/h box."""
    theory = cosmology.nonlinear_power(SHELLS.lengths * 2 * np.pi / 1000, theory="hmcode")
    return np.column_stack([SHELLS.mean_k(1000), SHELLS.average(theory), SHELLS.modes])


def fit(tmp_path, columns, box_size=1000, header=""):
    np.savetxt(tmp_path / "pk.txt", columns, header=header)
    return fit_spectrum_file(tmp_path / "pk.txt", FIXED, box_size)


@pytest.mark.parametrize(
    "form",
    [lambda c: c, lambda c: c[:, :2], lambda c: c * [1, 1, 2], lambda c: c[2:, :2]],
    ids=["full", "no modes", "both half-spaces", "other bins"],
)
def test_recovers_the_parameters_of_its_theory(tmp_path, columns, form):
    found = fit(tmp_path, form(columns))
    assert found["omega_m"]["value"] == pytest.approx(0.3175, rel=8e-3)
    assert found["sigma_8"]["value"] == pytest.approx(0.834, rel=3e-3)
    assert 0.003 < found["omega_m"]["error"] < 0.02


def test_says_when_it_hits_a_bound(tmp_path, columns):
    assert fit(tmp_path, columns * [1, 0.05, 1])["sigma_8"]["at_bound"]


def test_a_wrong_box_is_refused(tmp_path, columns):
    with pytest.raises(UserError, match="check --box-size"):
        fit(tmp_path, columns, box_size=500)
    with pytest.raises(UserError, match="header has box_size = 1000"):
        fit(tmp_path, columns, box_size=900, header="box_size = 1000")
    with pytest.raises(UserError, match="too few"):
        fit(tmp_path, columns[:, :2] * [100, 1], box_size=10)


@pytest.mark.parametrize("row", range(2))
def test_quijote_through_the_command(data, tmp_path, row):
    quijote = np.load(data / "spectra/quijote_latin_hypercube.npz")
    omega_m, omega_b, h, n_s, sigma_8 = quijote["params"][row]
    np.savetxt(tmp_path / "pk.txt", np.column_stack([quijote["k"], quijote["power"][row]]))
    options = ["--box-size", 1000, "--omega-b", omega_b, "--h", h, "--n-s", n_s, "--json"]
    found = json.loads(hpcosmo("fit", tmp_path / "pk.txt", *options).stdout)
    for name, truth in {"omega_m": omega_m, "sigma_8": sigma_8}.items():
        assert abs(found[name]["value"] - truth) < 3 * found[name]["error"] < 0.15 * truth


def test_simulated_covariance_approaches_the_true_one():
    bands = Bands(SHELLS.mean_k(1000), SHELLS.modes, 1000, 0.5, 6)
    rng = np.random.default_rng(0)
    spectra = rng.gamma(SHELLS.modes, 1 / SHELLS.modes, (4000, 79))
    spectra *= np.exp(0.05 * rng.standard_normal((4000, 1)))
    expected = np.diag(1 / bands.modes) + 0.05**2
    found = covariance.simulated_variance(bands, 1000, spectra)
    np.testing.assert_allclose(np.diag(found), np.diag(expected), rtol=0.12)
    assert np.linalg.eigvalsh(covariance.simulated_variance(bands, 1000, spectra[:5])).min() > 0
