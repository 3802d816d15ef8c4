"""Ridge regression from sums that grow with the features, and not with the samples."""

import numpy as np
import torch

from hpcosmo.core.chunks import pieces
from hpcosmo.sets.products import row_products

_PANEL = 384  # rows of the triangle that one matrix product adds to


class NormalEquations:
    """The upper triangle of MᵀM, for rows M = (features, targets, 1) less a fixed origin.

    That holds ZᵀZ, ZᵀY and the means. The origin only keeps float32's digits for the variations.
    """

    def __init__(self, origin: torch.Tensor, features: int) -> None:
        self.origin, self._features = origin, features
        self.width = len(origin) + 1
        self._tops = range(0, self.width, _PANEL)
        shapes = [(min(_PANEL, self.width - top), self.width - top) for top in self._tops]
        sizes = [rows * columns for rows, columns in shapes]
        self.sums = torch.zeros(sum(sizes), device=origin.device)
        parts = zip(self.sums.split(sizes), shapes, strict=True)
        self._panels = [part.view(columns, rows).T for part, (rows, columns) in parts]

    def add(self, columns: torch.Tensor) -> None:
        """`columns` is part of Mᵀ, without the origin or the 1s yet, and is overwritten."""
        columns[:-1] -= self.origin[:, None]
        columns[-1] = 1
        for top, panel in zip(self._tops, self._panels, strict=True):
            panel += row_products(columns[top:], columns[top : top + _PANEL]).T

    @property
    def variance(self) -> float:
        """The trace of the centred ZᵀZ, which sets the scale of the penalty."""
        squares = torch.cat([panel.diagonal() for panel in self._panels])[: self._features]
        totals = self._totals()
        return float(squares.double().sum() - totals[: self._features].square().sum() / totals[-1])

    def solve(self, penalty: float) -> np.ndarray | None:
        """Weights by (feature, target), with the intercepts as a last row.

        They solve (ZᵀZ + penalty × I) w = ZᵀY, with Z and Y centred, by Cholesky's method. Gives
        None if the penalty is too small for that in float32.
        """
        count, totals = self._features, self._totals()
        means = totals / totals[-1]
        matrix = torch.zeros((count, count), device=self.sums.device)
        right = torch.empty((count, self.width - 1 - count), device=self.sums.device)
        for rows, panel in zip(pieces(count, _PANEL), self._panels, strict=False):
            top = rows.start
            centred = panel[: rows.stop - top] - torch.outer(totals[rows], means[top:])
            matrix[rows, top:] = centred[:, : count - top]
            right[rows] = centred[:, count - top : -1]
        matrix.diagonal().add_(penalty)
        factor, failed = matrix.T, torch.zeros((), dtype=torch.int32, device=matrix.device)
        torch.linalg.cholesky_ex(factor, out=(factor, failed))
        if failed:
            return None
        half = torch.linalg.solve_triangular(factor, right, upper=False)
        weights = torch.linalg.solve_triangular(factor.T, half, upper=True).double()
        centre = means[:-1] + self.origin
        return torch.vstack([weights, centre[count:] - centre[:count] @ weights]).cpu().numpy()

    def _totals(self) -> torch.Tensor:
        return torch.cat([panel[:, -1] for panel in self._panels]).double()
