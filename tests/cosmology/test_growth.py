import numpy as np
import pytest
from scipy.special import hyp2f1

from hpcosmo import Cosmology
from hpcosmo.cosmology.growth import Growth


@pytest.mark.parametrize("a", [0.01, 0.3, 1.0])
def test_matter_only_universe(a):
    growth = Growth(Cosmology(omega_m=1.0, sigma_8=1.0))
    np.testing.assert_allclose(growth.factors(a), [a, -3 / 7 * a**2], rtol=1e-5)
    np.testing.assert_allclose(growth.rates(a), [a, -6 / 7 * a**2], rtol=1e-5)


@pytest.mark.parametrize("omega_m", [0.1, 0.3, 0.5])
def test_lambda_cdm_closed_form(omega_m):
    def exact(a):
        return a * hyp2f1(1 / 3, 1, 11 / 6, a**3 * (omega_m - 1) / omega_m)

    growth = Growth(Cosmology(omega_m=omega_m, sigma_8=1.0))
    for a in (0.05, 0.5):
        assert growth.factors(a)[0] == pytest.approx(exact(a) / exact(1), rel=1e-5)
    # Bouchet et al. 1995.
    assert growth.factors(1)[1] == pytest.approx(-3 / 7 * omega_m ** (-1 / 143), rel=5e-3)
