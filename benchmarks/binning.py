"""Mass assignment and spectra, beside Pylians and abacusutils. The mesh equals the particles."""

import warnings
from functools import partial

import MAS_library
import numpy as np
from abacusnbody.analysis.cic import cic_serial
from abacusnbody.analysis.power_spectrum import calc_power
from abacusnbody.analysis.tsc import tsc_parallel
from harness import particle_orders, race, report

import hpcosmo

warnings.simplefilter("ignore")


def same_grids(results: dict[str, np.ndarray]) -> None:
    for grid in results.values():
        np.testing.assert_allclose(grid[::7], results["hpcosmo"][::7], rtol=5e-3, atol=5e-3)


def same_spectra(results: dict[str, np.ndarray]) -> None:
    # Modes on a bin's edge fall either way in abacusutils, which shows in the first bins.
    np.testing.assert_allclose(results["abacusutils"][15:], results["hpcosmo"][15:], rtol=0.02)


def painted(size: int, painter) -> np.ndarray:
    grid = np.zeros((size,) * 3, np.float32)
    painter(grid)
    return grid


def cic(x: np.ndarray, size: int) -> dict[str, float]:
    contenders = {
        "hpcosmo": partial(hpcosmo.paint, x, size, size, "cic"),
        "Pylians": partial(painted, size, lambda grid: MAS_library.MA(x, grid, size, "CIC")),
        "abacusutils": partial(painted, size, lambda grid: cic_serial(x, grid, size)),
    }
    return race(contenders, same_grids, warm_up=size < 300)


def tsc(x: np.ndarray, size: int) -> dict[str, float]:
    contenders = {
        "hpcosmo": partial(hpcosmo.paint, x, size, size, "tsc"),
        "abacusutils": partial(painted, size, lambda grid: tsc_parallel(x, grid, size)),
    }
    return race(contenders, same_grids, warm_up=size < 300)


def spectrum(x: np.ndarray, size: int) -> dict[str, float]:
    edges = np.arange(1, size // 2 + 1) * 2 * np.pi / size
    contenders = {
        "hpcosmo": lambda: hpcosmo.power_spectrum(x, size, size).power,
        "abacusutils": lambda: calc_power(x, size, kbins=edges, nmesh=size)["power"],
    }
    return race(contenders, same_spectra, warm_up=size < 300)


def main(sizes: list[int]) -> None:
    for size in sizes:
        for order, positions in particle_orders(size).items():
            for work, run in {"CIC": cic, "TSC": tsc, "Interlaced P(k)": spectrum}.items():
                report(work, f"{size}³ {order}", run(positions, size))
