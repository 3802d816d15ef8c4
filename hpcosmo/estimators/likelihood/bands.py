"""Merging a spectrum's bins into a few log-spaced bands, for data and theory alike."""

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.statistics.shells import Shells

_FEWEST_BANDS = 3


class Bands:
    """At most `count` bands over the bins with k ≤ k_max, weighted by their modes."""

    def __init__(
        self, k: np.ndarray, modes: np.ndarray, box_size: float, k_max: float, count: int
    ) -> None:
        self._bins = int(np.searchsorted(k, k_max, side="right"))
        k, self._bin_modes = k[: self._bins], modes[: self._bins]
        edges = np.geomspace(k[0], k[-1], count + 1)[1:-1] if self._bins else k
        filled, self._band = np.unique(np.searchsorted(edges, k), return_inverse=True)
        if len(filled) < _FEWEST_BANDS:
            raise UserError(
                f"the spectrum has only {self._bins} bins below k = {k_max:g} h/Mpc, too few to "
                "fit; raise k_max, or use a larger box"
            )
        self.modes = np.bincount(self._band, self._bin_modes)
        self.log_bias = -0.5 / self.modes  # the mean ln of a noisy power, less the ln of its mean
        self.k = self.average(k)
        self._shells = matching_shells(k, box_size)
        self.theory_k = self._shells.lengths * 2 * np.pi / box_size if self._shells else k

    def average(self, per_bin: np.ndarray) -> np.ndarray:
        return np.bincount(self._band, self._bin_modes * per_bin[: self._bins]) / self.modes

    def average_theory(self, power: np.ndarray) -> np.ndarray:
        """Band powers from theory at `theory_k`: over the very modes, if the bins are shells."""
        return self.average(self._shells.average(power) if self._shells else power)


def matching_shells(k: np.ndarray, box_size: float) -> Shells | None:
    """The standard shells of this box, if those are the bins at k."""
    if not np.array_equal(np.floor(k * box_size / (2 * np.pi)), np.arange(1, len(k) + 1)):
        return None
    shells = Shells(len(k))
    return shells if np.allclose(shells.mean_k(box_size), k, rtol=5e-3) else None


def independent_modes(
    k: np.ndarray, counted: np.ndarray | None, box_size: float, k_max: float
) -> np.ndarray:
    """For each bin up to k_max: those `counted`, checked against the box, or else the box's."""
    if len(k) < 2:
        raise UserError("holds fewer than two bins inside the box; check its size and the units")
    used = slice(0, max(2, int(np.searchsorted(k, k_max, side="right"))))
    shells = matching_shells(k[used], box_size)
    half_shell_volumes = 2 * np.pi * k**2 * np.gradient(k) * (box_size / (2 * np.pi)) ** 3
    expected = shells.modes if shells else half_shell_volumes[used]
    if counted is None:
        return expected
    ratio = counted[used].sum() / expected.sum()
    for times in (1, 2):  # some codes count k and −k apart
        if abs(np.log(ratio / times)) < 0.3:
            return counted / times
    raise UserError(
        f"its column of modes counts {ratio:.3g} times those of a {box_size:g} Mpc/h box; "
        "check --box-size, or drop the column if it holds something else"
    )
