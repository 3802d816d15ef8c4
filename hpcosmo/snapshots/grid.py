"""A ready-made density grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.parallel.teams import ALONE, Team
from hpcosmo.snapshots.contents import ReadyGrids
from hpcosmo.snapshots.identity import digest_of
from hpcosmo.snapshots.snapshot import Snapshot, reading

_PLANES_PER_READ = 32


@dataclass(frozen=True)
class GridSnapshot(Snapshot):
    index: int | None  # among the file's grids
    given_scheme: str | None

    @property
    def grids(self) -> ReadyGrids:
        assert self.contents.grids
        return self.contents.grids

    @property
    def particles(self) -> int:
        return 0

    @property
    def scheme(self) -> str:
        """The assignment scheme that made the grid, and so its window."""
        stated, given = self.grids.scheme, self.given_scheme
        if stated and given and stated != given:
            raise UserError(f"{self.path}: was made with {stated}, not {given}; leave out --scheme")
        if scheme := stated or given:
            return scheme
        raise UserError(
            f"{self.path}: is a grid that does not say how it was made; "
            "give --scheme ngp, cic, tsc or pcs"
        )

    @cached_property
    def digest(self) -> str:
        if not 0 <= (self.index or 0) < self.grids.count:
            self.require_readable()
        with reading(self.path):
            return digest_of(self.contents, self.index)

    def describe(self) -> dict[str, Any]:
        grids = self.grids
        return super().describe() | {
            "grid": grids.size,
            "grids": grids.count,
            "scheme": grids.scheme,
        }

    def require_readable(self) -> float:
        count = self.grids.count
        if (self.index is None and count > 1) or not 0 <= (self.index or 0) < count:
            raise UserError(f"{self.path}: holds {count} grid(s); give --index, 0 to {count - 1}")
        _ = self.scheme
        return super().require_readable()

    def density(self, team: Team = ALONE) -> np.ndarray:
        """This rank's slab of ρ/ρ̄, whether the file holds the contrast δ, masses or counts."""
        self.require_readable()
        size, own = self.grids.size, team.share(self.grids.size)
        slab = np.empty((len(own), size, size), np.float32)
        plane_means, lowest = np.zeros(size), [np.inf]

        def read() -> None:
            for start in range(own.start, own.stop, _PLANES_PER_READ):
                planes = slice(start, min(start + _PLANES_PER_READ, own.stop))
                with reading(self.path):
                    values = self.grids.planes(self.index or 0, planes)
                slab[start - own.start : planes.stop - own.start] = values
                plane_means[planes] = values.mean(axis=(1, 2), dtype=np.float64)
                lowest.append(values.min())

        team.together(read)
        mean, least = team.sum(plane_means).mean(), min(team.gather(min(lowest)))
        if np.isfinite(mean) and least >= 0 and mean > 0:
            slab /= mean
        elif abs(mean) < 1e-3 and least >= -1.001:
            np.maximum(slab + 1, 0, out=slab)
        else:
            raise UserError(
                f"{self.path}: is neither a density nor a density contrast (its mean is {mean:.4g} "
                f"and its minimum {least:.4g}); save ρ or δ, without NaN"
            )
        return slab
