"""Dynamical masses by support distribution machines (after Ntampaka et al. 2015, 2016)."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpcosmo.core.archives import Archive
from hpcosmo.core.digests import digest
from hpcosmo.core.errors import UserError
from hpcosmo.halos.catalogue import Catalogue
from hpcosmo.halos.clusters.observing import FEWEST_GALAXIES, Survey, observe
from hpcosmo.sets.anomalies import anomaly_scores
from hpcosmo.sets.machines import SupportDistributionRegressor, kernel_of, symmetric_divergences

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

_ARCHIVE = Archive("clusters", 1, "is no cluster model, as 'hpcosmo clusters train' would make")

# What a machine reads of each galaxy: its speed alone, or its radius too.
INPUTS = {"velocities": 1, "velocities_and_radii": 2}
_UNITS = np.array([1000.0, 1.5])  # km/s and Mpc/h, in which the two spread about alike
_DIVERGENCE: dict[str, Any] = {"kind": "kl", "alpha": 1.0, "k": 8}
_MOST_VIEWS = 1500, 750  # to train and to test on; time grows as their products
_FEWEST_HALOS, _NEAREST_CLUSTERS = 12, 5


@dataclass(frozen=True)
class MassModel:
    """What `weigh_clusters` needs to turn galaxies' velocities and radii into masses.

    - `survey`: the cuts and sampling of its mock observations
    - `scatter`: the standard deviation of log10 M on held-out halos, by method
    """

    survey: Survey
    scatter: dict[str, float]
    arrays: dict[str, np.ndarray]
    origin: str = ""  # a digest of its catalogues

    def estimate(self, views: list[np.ndarray]) -> dict[str, np.ndarray]:
        """From `Survey.select`'s tables: log10 of masses, and anomaly scores."""
        name, arrays = input_name(views[0]), self.arrays
        known = np.split(arrays["galaxies"], arrays["counts"].cumsum()[:-1])
        divergences = symmetric_divergences(_sets(views, name), _sets(known, name), **_DIVERGENCE)
        sigma, intercept, *weights = arrays[name]
        return {
            "machine": kernel_of(divergences, sigma) @ weights + intercept,
            "power_law": np.polyval(arrays["power_law"], _log_dispersions(views)),
            "anomaly": anomaly_scores(divergences, _NEAREST_CLUSTERS),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .npz file. Only a model of the same catalogues is replaced."""
        _require_origin(Path(path), self.origin)
        header = {"survey": self.survey.as_dict(), "scatter": self.scatter, "origin": self.origin}
        _ARCHIVE.save(Path(path), header, self.arrays)


def input_name(view: np.ndarray) -> str:
    """Which of the `INPUTS` a table from `Survey.select` holds."""
    return next(name for name, columns in INPUTS.items() if columns == view.shape[1])


def load_mass_model(path: Path) -> MassModel:
    header, arrays = _ARCHIVE.load(path)
    survey = Survey.checked(header["survey"], path)
    return MassModel(survey, header["scatter"], arrays, header.get("origin", ""))


def require_replaceable(path: Path, catalogues: list[Catalogue]) -> None:
    _require_origin(path, _origin(catalogues))


def train_mass_model(
    catalogues: list[Catalogue], survey: Survey, comm: Intracomm | None
) -> MassModel:
    """A quarter of the catalogues, or of a single one's halos, is held out for the scatter."""
    seen = [
        (number, halo, view)
        for number, catalogue in enumerate(catalogues)
        for halo, view in observe(catalogue, survey, number)
    ]
    # A halo's three views stay together, when holding out and in cross-validation.
    keys, halos = np.unique([(n, halo) for n, halo, _ in seen], axis=0, return_inverse=True)
    held_out = np.array([n % 4 == 1 for n, _, _ in seen]) if len(catalogues) > 1 else halos % 4 == 1
    if len(keys) < _FEWEST_HALOS or min(held_out.sum(), (~held_out).sum()) < _FEWEST_HALOS // 2:
        raise UserError(
            f"only {len(keys)} halos have {survey.least_mass:g} M☉/h and {FEWEST_GALAXIES} "
            "galaxies; give more catalogues, or lower --least-mass and --mass-per-galaxy"
        )
    masses = np.log10([catalogues[n].mass[halo] for n, halo, _ in seen])
    rows, tested = (
        np.random.default_rng(survey.seed).permutation(np.flatnonzero(part))[:most]
        for part, most in zip((~held_out, held_out), _MOST_VIEWS, strict=True)
    )
    views, tests = ([seen[row][2] for row in part] for part in (rows, tested))

    # The classic estimate fits σ(M) and inverts it; `direct` regresses M on σ.
    slope, offset = np.polyfit(masses[rows], _log_dispersions(views), 1)
    arrays = {
        "galaxies": np.concatenate(views).astype(np.float32),
        "counts": np.array(list(map(len, views))),
        "power_law": np.array([1 / slope, -offset / slope]),
        "mass_range": np.array([masses[rows].min(), masses[rows].max()]),
    }
    direct = np.polyfit(_log_dispersions(views), masses[rows], 1)
    found = {
        "ignoring_the_data": masses[rows].mean(),
        "power_law": np.polyval(arrays["power_law"], _log_dispersions(tests)),
        "power_law_regressed": np.polyval(direct, _log_dispersions(tests)),
    }
    for name in INPUTS:
        machine = SupportDistributionRegressor(**_DIVERGENCE)
        machine.fit(_sets(views, name), masses[rows], halos[rows], comm)
        arrays[name] = np.array([machine.sigma_, machine.intercept_, *machine.weights_])
        found[name] = machine.predict(_sets(tests, name))
    scatter = {name: float(np.std(values - masses[tested])) for name, values in found.items()}
    return MassModel(survey, scatter, arrays, _origin(catalogues))


def _origin(catalogues: list[Catalogue]) -> str:
    return digest(sorted(digest(one.mass, one.halo_index, one.pos, one.vel) for one in catalogues))


def _require_origin(path: Path, origin: str) -> None:
    if path.is_file() and not (_ARCHIVE.holds(path) and load_mass_model(path).origin == origin):
        raise UserError(
            f"{path}: is no cluster model of these catalogues, and would be overwritten; "
            "remove it, or choose another output"
        )


def _sets(views: list[np.ndarray], inputs: str) -> list[np.ndarray]:
    count = INPUTS[inputs]
    return [np.abs(view[:, :count]) / _UNITS[:count] for view in views]


def _log_dispersions(views: list[np.ndarray]) -> np.ndarray:
    return np.log10([view[:, 0].std(ddof=1) for view in views])
