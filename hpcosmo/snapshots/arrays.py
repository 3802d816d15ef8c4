"""Plain arrays of positions, which carry no header."""

from pathlib import Path

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents, RowReader


def read_npy(path: Path) -> Contents:
    array = np.load(path, mmap_mode="r")
    # Mapped afresh for each chunk, so that pages already read do not stay in memory.
    return plain("npy", path, array, lambda rows: np.array(np.load(path, mmap_mode="r")[rows]))


def plain(name: str, path: Path, array: np.ndarray, read: RowReader) -> Contents:
    if len(array.shape) != 2 or array.shape[1] != 3 or array.dtype.kind not in "fiu":
        raise UserError(
            f"{path}: holds {array.dtype} of shape {array.shape}; save positions as (n, 3) numbers"
        )
    return Contents(name, [path], [Block(path, DARK_MATTER, array.shape[0], read)], length_unit=1.0)
