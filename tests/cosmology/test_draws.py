import numpy as np
import pytest

from hpcosmo import Cosmology
from hpcosmo.cosmology.boltzmann import CambRun
from hpcosmo.cosmology.draws import OwnSpectra, initial_power
from hpcosmo.cosmology.prior import Prior

# Close physical densities keep the lattice small, while h, n_s and w differ from its nodes'.
NARROW = {"omega_m": [0.39, 0.41], "omega_b": 0.062, "h": [0.6, 0.61], "n_s": [0.8, 1.2]}


def test_a_large_suite_takes_few_camb_runs(monkeypatch):
    draws = Prior(**NARROW, sigma_8=[0.6, 1], w_0=[-1.3, -0.7]).draw(60, [1])
    spectra, runs, output = OwnSpectra([one.cosmology for one in draws], 2.0), set(), CambRun.output
    with monkeypatch.context() as patch:
        patch.setattr(CambRun, "output", lambda run: runs.add(run) or output(run))
        tables = [spectra.table(one.cosmology, 0.0) for one in draws]
    assert len(runs) <= 16
    k, first = np.geomspace(0.006, 2, 200), draws[0].cosmology
    np.testing.assert_allclose(initial_power(tables[0], first)(k), first.linear_power(k), rtol=3e-3)
    assert draws[0].solved(tables[0]).ln_1e10_a_s == pytest.approx(first.ln_1e10_a_s, abs=3e-3)


def test_sigma_8_follows_from_the_drawn_amplitude():
    (draw,) = Prior(**NARROW).draw(1, [1])
    solved = draw.solved(OwnSpectra([draw.cosmology]).table(draw.cosmology, 0.0))
    given = {name: value for name, value in draw.parameters.items() if name != "sigma_8"}
    assert solved.cosmology.sigma_8 == pytest.approx(Cosmology.from_a_s(**given).sigma_8, rel=1e-9)
    assert draw.cosmology.sigma_8 == pytest.approx(solved.cosmology.sigma_8, rel=0.1)
