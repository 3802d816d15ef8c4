"""Where the shipped model lies. Reading parts of it loads no compiled kernels."""

from functools import cache
from pathlib import Path

import numpy as np

NAME = "dark-matter"
PATH = Path(__file__).parents[1] / "shipped" / f"{NAME}.npz"


@cache
def shipped_arrays(*parts: str) -> dict[str, np.ndarray]:
    with np.load(PATH) as file:
        return {name: file[name] for name in file if name.startswith(parts)}
