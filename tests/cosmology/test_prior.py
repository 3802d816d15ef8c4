import numpy as np
import pytest
from scipy.special import ndtr

from hpcosmo import Cosmology
from hpcosmo.cosmology.prior import Prior
from hpcosmo.parallel.world import load_mpi


def draws(count, **fields):
    return Prior(**fields).draw(count, [1], (0.3, 0.8), load_mpi().COMM_SELF)[0]


@pytest.mark.parametrize("design", ["latin", "sobol"])
def test_designs_put_one_point_in_each_stratum(design):
    rows = [draw.parameters for draw in draws(16, design=design)]
    fractions = [
        ((r["omega_m"] - 0.25) / 0.1, ndtr((r["ln_1e10_a_s"] - 3.089) / 0.036)) for r in rows
    ]
    for column in np.transpose(fractions):
        assert sorted((16 * column).astype(int)) == list(range(16))


def test_each_cosmology_has_its_own_spectrum():
    ranges = {"h": (0.6, 0.8), "n_s": (0.9, 1.0), "omega_b": (0.04, 0.06)}
    found = draws(2, design="latin", **{n: {"low": a, "high": b} for n, (a, b) in ranges.items()})
    for name, ends in ranges.items():
        low, high = sorted(draw.parameters[name] for draw in found)
        assert ends[0] < low < np.mean(ends) < high < ends[1]
    k, first = np.geomspace(0.01, 5, 20), found[0].parameters
    direct = Cosmology.from_a_s(**{name: first[name] for name in first if name != "sigma_8"})
    np.testing.assert_allclose(found[0].power(k), direct.linear_power(k), rtol=1e-6)


def test_prior_has_the_papers_spread():
    cosmologies = [draw.cosmology for draw in draws(3000)]
    assert np.std([one.omega_m for one in cosmologies]) == pytest.approx(0.029, abs=0.001)
    assert np.std([one.sigma_8 for one in cosmologies]) == pytest.approx(0.039, abs=0.003)
