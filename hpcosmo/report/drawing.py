"""What the report's figures share."""

import numpy as np
from matplotlib.figure import Figure

_SYMBOLS = {"omega_m": "Ωm", "omega_b": "Ωb", "sigma_8": "σ8", "ln_1e10_a_s": "ln(10¹⁰ As)"}


def symbol(name: str) -> str:
    return _SYMBOLS.get(name, name)


def label(name: str) -> str:
    """Names may be the user's, and a $ would start a formula."""
    return symbol(name).replace("$", r"\$")


def panel_grid(rows: int, columns: int, height: float = 3.2) -> tuple[Figure, np.ndarray]:
    figure = Figure((max(3.4 * columns, 5), height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)
