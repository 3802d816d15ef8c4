"""Kaiser's formula and the tree-level bispectrum, from pairs of small simulations.

A pair has fixed amplitudes and opposite phases, so its mean lacks the leading cosmic variance.
"""

import numpy as np
import pytest

from hpcosmo import bispectrum, power_spectrum, redshift_space, simulate
from tests.statistics import direct

REDSHIFT = 1.0


def pair_of(cosmology, box, seed):
    options = {"steps": 8, "redshift": REDSHIFT, "fixed_amplitude": True, "initial_cutoff": 0.4}
    return [
        simulate(cosmology, box, 32, seed, invert_phases=one, **options) for one in (False, True)
    ]


@pytest.mark.parametrize("axis", [0, 2])
def test_kaisers_formula(cosmology, axis):
    box = 3000
    moved = [
        redshift_space(one.positions, one.velocities, box, cosmology, REDSHIFT, axis)
        for one in pair_of(cosmology, box, 0)
    ]
    spectra = [power_spectrum(positions, box, 32, "pcs", axis=axis) for positions in moved]
    growth = np.log([cosmology.growth_factor(REDSHIFT + step) for step in (-0.01, 0.01)])
    rate = (growth[0] - growth[1]) / 0.02 * (1 + REDSHIFT)  # f = d ln D / d ln a
    waves, lengths = direct.waves_within(6)
    linear = cosmology.linear_power(2 * np.pi / box * lengths, REDSHIFT)
    kaiser = (1 + rate * (waves[:, axis] / lengths) ** 2) ** 2 * linear
    for ell in (0, 2, 4):
        found = np.mean([one.multipoles[ell][:5] for one in spectra], axis=0)
        error = (found - direct.multipole(ell, kaiser, waves, axis)) / spectra[0].power[:5]
        assert np.abs(error).max() < (0.025 if ell == 4 else 0.01), ell


def test_the_tree_level_bispectrum(cosmology):
    # In a much larger box particles would stay inside their cells, where CIC has no second order.
    box, edges = 300, np.array([1, 3, 4.5, 6])
    runs = [one for seed in range(16) for one in pair_of(cosmology, box, seed)]
    found = [bispectrum(one.positions, box, 32, 2 * np.pi / box * edges, "pcs") for one in runs]
    waves, lengths = direct.waves_within(edges[-1])
    power = cosmology.linear_power(2 * np.pi / box * lengths, REDSHIFT)

    def term(i, j):
        """2 F₂(k_i, k_j) P(k_i) P(k_j). With fixed amplitudes, a mode with itself gives half."""
        cosine = (waves[i] * waves[j]).sum(axis=1) / (lengths[i] * lengths[j])
        ratios = lengths[i] / lengths[j] + lengths[j] / lengths[i]
        kernel = 5 / 7 + cosine / 2 * ratios + 2 / 7 * cosine**2
        return np.where(i == j, 1, 2) * kernel * power[i] * power[j]

    triangles = direct.closed_triangles(waves, lengths, edges).values()
    tree = [np.mean(term(a, b) + term(b, c) + term(c, a)) for a, b, c in triangles]
    ratios = np.reshape([one.bispectrum / tree for one in found], (-1, 2, len(tree))).mean(axis=1)
    means, errors = ratios.mean(axis=0), ratios.std(axis=0, ddof=1) / np.sqrt(len(ratios))
    assert (np.abs(means - 1) < 3.5 * errors).all()
    assert np.average(means, weights=errors**-2) == pytest.approx(1, abs=0.05)
