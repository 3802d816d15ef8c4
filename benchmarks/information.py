"""The least mean errors that any estimator could have, if it saw the initial modes themselves.

Gravity maps the initial field to the snapshot in a way that barely depends on Ωm and not at all
on σ8, so the modes' Fisher information, with the prior's, bounds what positions can tell.
"""

import numpy as np

from hpcosmo.cosmology.draws import SharedSpectra
from hpcosmo.cosmology.prior import Prior
from hpcosmo.cosmology.spectra import FixedParameters
from hpcosmo.mesh.fourier import frequencies

if __name__ == "__main__":
    table = SharedSpectra(FixedParameters(), (0.25, 0.35), 0.0).table()
    draws = [draw.solved(table) for draw in Prior().draw(20_000, [0])]
    prior = np.cov(np.log([[one.cosmology.omega_m, one.cosmology.sigma_8] for one in draws]).T)
    print("| Box | Modes known | Ωm | σ8 |\n|---|---|---|---|")
    for size in (128, 512):  # in Mpc/h, and in particles
        n = frequencies(size) ** 2
        modes = sum(np.bincount((x + n[:, None] + n).ravel(), minlength=size**2) for x in n)[1:] / 2
        k = 2 * np.pi / size * np.sqrt(np.arange(1, len(modes) + 1))
        above, below = (table.power(k, 0.3 * np.exp(step), 0.8) for step in (0.01, -0.01))
        slopes = np.array([np.log(above / below) / 0.02, np.full_like(k, 2)])
        for name, limit in (("k < 0.5", 0.5), ("k < 1", 1), ("all", np.inf)):
            information = (slopes * modes * (k < limit)) @ slopes.T + np.linalg.inv(prior)
            omega_m, sigma_8 = np.sqrt(2 / np.pi * np.linalg.inv(information).diagonal())
            print(f"| {size} Mpc/h | {name} | {omega_m:.2%} | {sigma_8:.2%} |")
