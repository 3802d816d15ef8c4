"""TSC and spectra, beside abacusutils. The mesh equals the particles."""

import warnings
from functools import partial

import numpy as np
from abacusnbody.analysis.power_spectrum import calc_power
from abacusnbody.analysis.tsc import tsc_parallel
from harness import painted, particle_orders, race, report, same_grids

import hpcosmo

warnings.simplefilter("ignore")


def same_spectra(results: dict[str, np.ndarray]) -> None:
    # Modes on a bin's edge fall either way in abacusutils, which shows in the first bins.
    np.testing.assert_allclose(results["abacusutils"][15:], results["hpcosmo"][15:], rtol=0.02)


def tsc(x: np.ndarray, size: int) -> dict[str, float]:
    contenders = {
        "hpcosmo": partial(hpcosmo.paint, x, size, size, "tsc"),
        "abacusutils": partial(painted, size, lambda grid: tsc_parallel(x, grid, size)),
    }
    return race(contenders, same_grids, warm_up=size < 300, memory=8 * size**3)


def spectrum(x: np.ndarray, size: int) -> dict[str, float]:
    edges = np.arange(1, size // 2 + 1) * 2 * np.pi / size
    contenders = {
        "hpcosmo": lambda: hpcosmo.power_spectrum(x, size, size).power,
        "abacusutils": lambda: calc_power(x, size, kbins=edges, nmesh=size)["power"],
    }
    return race(contenders, same_spectra, warm_up=size < 300, memory=24 * size**3)


def main(sizes: list[int]) -> None:
    for size in sizes:
        for order, positions in particle_orders(size).items():
            for work, run in {"TSC": tsc, "Interlaced P(k)": spectrum}.items():
                report(work, f"{size}³ {order}", run(positions, size))
