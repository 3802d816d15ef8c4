"""The bispectrum's bins: triples of shells of the lattice of Fourier modes."""

from dataclasses import dataclass, field
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike

from hpcosmo.core.errors import UserError

MOST_SHELLS = 128
MOST_FUNDAMENTALS = 512  # the last edge, over 2π/L
_EDGE_TOLERANCE = 1e-6  # in k², so that a mode on an edge falls above it in any precision


@dataclass(frozen=True)
class Bispectrum:
    """A bispectrum, with a row for each triple of shells in which some triangle closes.

    - `k`: (row, 3), the mean sides k1 ≤ k2 ≤ k3 of the row's triangles, in h/Mpc
    - `bispectrum`: B = V² ⟨δ(k1) δ(k2) δ(k3)⟩ over them, in (Mpc/h)⁶, with the shot noise still in
    - `triangles`: how many there are: the ordered triples of modes, one from each shell, that add
      up to 0
    - `shot_noise`: the part of each B in which a point meets itself; 0 for a ready-made grid
    - `shells`: (row, 3), the shell of each side. Shell i is `k_edges[i]` ≤ k < `k_edges[i + 1]`
    - `k_edges`: in h/Mpc
    - `box_size`, `parameters`, `matter`, `method`: as in a `Spectrum`
    """

    k: np.ndarray
    bispectrum: np.ndarray
    triangles: np.ndarray
    shot_noise: np.ndarray
    shells: np.ndarray
    k_edges: np.ndarray
    box_size: float
    parameters: dict[str, float] = field(default_factory=dict)
    matter: str | None = None
    method: dict[str, object] = field(default_factory=dict)


class TriangleBins:
    """The chosen triples of shells, or else all that are not too far apart to close.

    Wavenumbers are in units of 2π/L, apart from `k_edges`.
    """

    def __init__(
        self, k_edges: ArrayLike, box_size: float, mesh: int, chosen: ArrayLike | None = None
    ) -> None:
        self.k_edges = _checked_edges(k_edges, box_size, mesh)
        self.chosen = chosen is not None
        edges = self.k_edges * box_size / (2 * np.pi)
        # Shell i holds the modes with squares[i] ≤ k² < squares[i + 1].
        squares = np.ceil(edges**2 * (1 - _EDGE_TOLERANCE)).astype(np.int64).clip(1)
        shortest, longest = np.sqrt(squares[:-1]), np.sqrt(squares[1:] - 1)
        if chosen is None:
            every = np.array(list(combinations_with_replacement(range(len(longest)), 3)))
            a, b, c = every.T
            self.shells = every[shortest[c] <= longest[a] + longest[b] + 1e-9]
        else:
            self.shells = _checked_triples(chosen, len(longest))
        if not len(self.shells):
            raise no_triangles()

        used, places = np.unique(self.shells, return_inverse=True)
        self.fields = len(used)  # one for each shell that is used
        self.triples = places.reshape(-1, 3)  # of those fields
        self.field_of_square = np.full(squares[used[-1] + 1], -1)
        for place, shell in enumerate(used):
            self.field_of_square[squares[shell] : squares[shell + 1]] = place
        reaches = longest.astype(np.int64)  # each shell's largest wavenumber along an axis
        self.reach = int(reaches[used[-1]])
        # On a grid with more nodes a side than this, no three modes close by wrapping round.
        self.span = int(max(reaches[self.shells].sum(axis=1).max(), 2 * self.reach))


def even_edges(box_size: float, mesh: int, k_max: float | None, k_step: float | None) -> np.ndarray:
    """From 2π/L up to `k_max`. By default up to 16 shells, each 4π/L wide, to 2/3 of Nyquist."""
    fundamental = 2 * np.pi / box_size
    k_step = 2 * fundamental if k_step is None else k_step
    k_max = min(33, mesh / 3) * fundamental if k_max is None else k_max
    count = np.floor((k_max - fundamental) / k_step + 1e-6) if k_step > 0 else 0
    if not 1 <= count <= MOST_SHELLS:
        raise UserError(
            f"steps of {k_step:.4g} from 2π/L = {fundamental:.4g} up to {k_max:.4g} h/Mpc must "
            f"make 1 to {MOST_SHELLS} shells; change --k-step or --k-max"
        )
    return fundamental + k_step * np.arange(count + 1)


def no_triangles() -> UserError:
    return UserError("no three of the box's modes close a triangle in these shells; widen k_edges")


def _checked_edges(k_edges: ArrayLike, box_size: float, mesh: int) -> np.ndarray:
    try:
        edges = np.array(k_edges, float)
    except (TypeError, ValueError):
        edges = np.array([])
    if edges.ndim != 1 or len(edges) < 2 or not (edges[0] >= 0 and (edges[1:] > edges[:-1]).all()):
        raise UserError("k_edges must be two or more rising wavenumbers in h/Mpc, none negative")
    if len(edges) > MOST_SHELLS + 1:
        raise UserError(f"k_edges make {len(edges) - 1} shells, and the limit is {MOST_SHELLS}")
    limits = {
        f"{MOST_FUNDAMENTALS} × 2π/L": MOST_FUNDAMENTALS,
        "the mesh's Nyquist frequency": mesh / 2,
    }
    name = min(limits, key=limits.__getitem__)
    limit = limits[name] * 2 * np.pi / box_size
    if edges[-1] > limit * (1 + _EDGE_TOLERANCE / 4):
        raise UserError(f"k_edges reach {edges[-1]:.6g} h/Mpc, past {name}, which is {limit:.6g}")
    return edges


def _checked_triples(chosen: ArrayLike, count: int) -> np.ndarray:
    try:
        triples = np.array(chosen, ndmin=2)
    except ValueError:
        triples = np.array([])
    is_table = triples.shape[1:] == (3,) and triples.dtype.kind in "iu"
    if not is_table or not ((triples >= 0) & (triples < count)).all():
        raise UserError(f"shells must be triples of whole numbers from 0 to {count - 1}")
    return np.sort(triples.astype(np.int64), axis=1)
