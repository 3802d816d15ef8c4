"""3D Fourier transforms, in place, taken apart into cache-sized pieces.

Each x-plane is transformed along z and y. Each "sheet" (all x and kz at one ky) is then
transformed along x, and can be used, or filtered and transformed back, while it is in cache.
Pieces this small run well on FFTW's estimated plans. Those need no measuring or stored wisdom,
and they give the same bits on every rank and with any number of threads.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pyfftw

from hpcosmo.compute.devices import HOST, Device
from hpcosmo.compute.kernels import kernel
from hpcosmo.compute.threads import for_each
from hpcosmo.core.chunks import pieces
from hpcosmo.parallel.teams import Team

if TYPE_CHECKING:
    from hpcosmo.mesh.gpu import GpuGrid

AnyGrid: TypeAlias = "Grid | GpuGrid"

_VALUES_PER_EXCHANGE = 1 << 21


def frequencies(size: int) -> np.ndarray:
    """The integer wavenumber of each index along a full axis: 0, 1, …, −2, −1."""
    return np.fft.ifftshift(np.arange(size) - size // 2)


def grid_on(device: Device, size: int, planes: int | None = None) -> AnyGrid:
    """Only the host's grids come in slabs."""
    if not device.is_gpu:
        return Grid(size, planes)
    from hpcosmo.mesh.gpu import GpuGrid

    return GpuGrid(size, device)


class Grid:
    """A periodic float32 field and, in the same memory, its unnormalised Fourier modes.

    With `planes` it is one rank's slab, which takes `forward_planes` and then `team_sheets`.
    """

    device = HOST

    def __init__(self, size: int, planes: int | None = None) -> None:
        self.size = size
        # Contiguous, for the kernels; rows have at least 3 spare values.
        shape = size if planes is None else planes, size, 2 * (size // 2 + 2)
        self.padded = np.zeros(shape, np.float32)
        self.modes = self.padded.view(np.complex64)[:, :, :-1]
        self.real = self.padded[:, :, :size]

    def clear(self) -> None:
        for_each(lambda x: self.padded[x].fill(0), len(self.padded))

    def each_slab(self, work: Callable[[slice], None]) -> None:
        """Call `work` on slices of x indices that cover the grid."""
        for_each(lambda x: work(slice(x, x + 1)), self.size)

    def become(self, modes_at: Callable[[slice], np.ndarray]) -> None:
        """Become the field whose modes at each slice of y indices are `modes_at(ys)`."""
        self.backward(lambda y: modes_at(slice(y, y + 1))[:, 0])

    def convolve(self, octant: np.ndarray, scale: float) -> None:
        """Multiply the field's modes by `scale`, and by a table over (|kx|, |ky|, |kz|)."""
        self.forward_planes()
        self.backward(lambda y: _filter(self.sheet(y), octant[min(y, self.size - y)], scale))

    def convolve_slabs(
        self, quadrant_at: Callable[[int], np.ndarray], scale: float, team: Team
    ) -> None:
        """As `convolve`, for a team's slabs. The table over (|kx|, |kz|) is `quadrant_at(|ky|)`."""

        def filter_sheet(ys: range, block: np.ndarray, index: int) -> None:
            quadrant = quadrant_at(min(ys[index], self.size - ys[index]))
            modes = _filter(transform_sheet(block[:, index]), quadrant, scale)
            block[:, index] = _sheet_back(modes)

        self.forward_planes()
        for ys, block in self.team_sheets(team):
            for_each(partial(filter_sheet, ys, block), len(ys))
            if team.size > 1:
                self._return_sheets(ys, block, team)
        self._backward_planes()

    def _return_sheets(self, ys: range, block: np.ndarray, team: Team) -> None:
        """Put a batch from `team_sheets` back into the slabs that it came from."""
        counts = np.array([len(xs) * block[0].size for xs in team.shares(self.size)])
        arrived = team.exchange(block.reshape(-1), counts)
        for theirs in team.gather(ys):
            place = self.modes[:, theirs.start : theirs.start + len(theirs)]
            place[:], arrived = arrived[: place.size].reshape(place.shape), arrived[place.size :]

    def forward(self) -> None:
        """Replace the field with its modes."""
        self.forward_planes()

        def store(y: int) -> None:
            self.modes[:, y] = self.sheet(y)

        for_each(store, self.size)

    def backward(self, sheet_of_modes: Callable[[int], np.ndarray]) -> None:
        """Become the field whose modes at each y index are `sheet_of_modes(y)`.

        Each row's first three values are repeated after its end.
        """

        def along_x(y: int) -> None:
            self.modes[:, y] = _sheet_back(sheet_of_modes(y))

        for_each(along_x, self.size)
        self._backward_planes()

    def _backward_planes(self) -> None:
        def in_plane(x: int) -> None:
            plane = plane_of_modes(self.modes[x])
            self.real[x] = plane
            self.padded[x, :, self.size : self.size + 3] = plane[:, np.arange(3) % self.size]

        for_each(in_plane, len(self.modes))

    def forward_planes(self) -> None:
        """Transform along z and y, which leaves the rest to `sheet`."""

        def in_plane(x: int) -> None:
            plans = _plans(self.size)
            plans.real[:] = self.real[x]
            plans.rows.execute()
            plans.columns.execute()
            self.modes[x] = plans.full

        for_each(in_plane, len(self.modes))

    def sheet(self, y: int) -> np.ndarray:
        """The modes (kx, kz) at index y, in scratch space that this thread's next call reuses."""
        return transform_sheet(self.modes[:, y])

    def team_sheets(self, team: Team) -> Iterator[tuple[range, np.ndarray]]:
        """Yield some of this rank's y indices, with their (x, y, kz) values from all the slabs.

        The slabs are transposed a few sheets at a time, which needs little more memory.
        """
        if team.size == 1:
            yield range(self.size), self.modes
            return
        shares, depth = team.shares(self.size), self.modes.shape[2]
        step = max(1, _VALUES_PER_EXCHANGE // (self.size * depth))
        for piece in pieces(max(map(len, shares)), step):
            wanted = [share[piece] for share in shares]
            parts = [self.modes[:, ys.start : ys.start + len(ys)].ravel() for ys in wanted]
            arrived = team.exchange(np.concatenate(parts), np.array(list(map(len, parts))))
            yield wanted[team.rank], arrived.reshape(self.size, len(wanted[team.rank]), depth)


def transform_sheet(sheet: np.ndarray) -> np.ndarray:
    """Along x, into scratch space that this thread's next call reuses."""
    plans = _plans(len(sheet))
    plans.half[:] = sheet
    plans.columns.execute()
    return plans.full


def _sheet_back(modes: np.ndarray) -> np.ndarray:
    """The unnormalised inverse of `transform_sheet`, likewise into scratch space."""
    plans = _plans(len(modes))
    if modes is not plans.full:
        plans.full[:] = modes
    plans.columns_back.execute()
    return plans.half


def plane_of_modes(modes: np.ndarray) -> np.ndarray:
    """The real plane (y, z) that is the sum of modes (ky, kz ≥ 0), likewise in scratch space."""
    plans = _plans(len(modes))
    _sheet_back(modes)
    plans.rows_back.execute()
    return plans.real


@kernel
def _filter(sheet: np.ndarray, quadrant: np.ndarray, scale: float) -> np.ndarray:
    for x in range(len(sheet)):
        row, factors = sheet[x], quadrant[min(x, len(sheet) - x)]
        for z in range(len(row)):
            factor = np.float32(scale) * factors[z]
            row[z] = np.complex64(complex(row[z].real * factor, row[z].imag * factor))
    return sheet


class _Plans:
    """Scratch arrays, and plans between them: real ⇄ half (rows done) ⇄ full (columns done)."""

    def __init__(self, size: int) -> None:
        self.real = pyfftw.empty_aligned((size, size), np.float32)
        self.half = pyfftw.empty_aligned((size, size // 2 + 1), np.complex64)
        self.full = pyfftw.empty_aligned(self.half.shape, np.complex64)
        flags = ("FFTW_ESTIMATE", "FFTW_DESTROY_INPUT")
        self.rows = pyfftw.FFTW(self.real, self.half, (1,), "FFTW_FORWARD", flags)
        self.columns = pyfftw.FFTW(self.half, self.full, (0,), "FFTW_FORWARD", flags)
        self.columns_back = pyfftw.FFTW(self.full, self.half, (0,), "FFTW_BACKWARD", flags)
        self.rows_back = pyfftw.FFTW(self.half, self.real, (1,), "FFTW_BACKWARD", flags)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.plans = lru_cache(maxsize=3)(_Plans)


_per_thread = _PerThread()


def _plans(size: int) -> _Plans:
    return _per_thread.plans(size)
