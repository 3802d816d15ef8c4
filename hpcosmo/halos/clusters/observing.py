"""Clusters as an observer sees them: galaxies with a line-of-sight velocity and a radius."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat
from scipy.spatial import KDTree

from hpcosmo.core.errors import UserError
from hpcosmo.core.settings import Settings
from hpcosmo.cosmology.cosmology import Cosmology
from hpcosmo.halos.catalogue import Catalogue
from hpcosmo.nbody.particles import HUBBLE_VELOCITY

FEWEST_GALAXIES = 10


class Survey(Settings):
    interlopers: bool = True  # everything in a cylinder about the cluster, or only its members
    aperture: PositiveFloat = 1.6  # the cylinder's radius, in comoving Mpc/h
    velocity_cut: PositiveFloat = 2500.0  # and half its length, in km/s
    least_mass: PositiveFloat = 7e13  # M☉/h
    mass_per_galaxy: PositiveFloat = 1.5e12
    seed: NonNegativeInt = 0

    def select(self, velocities: np.ndarray, radii: np.ndarray | None) -> np.ndarray:
        """Rows of velocity about the cluster's median, and radius if known, within the cuts."""
        columns = [velocities] if radii is None else [velocities, radii]
        table = np.column_stack(columns).astype(float)
        if self.interlopers and radii is not None:
            table = table[radii <= self.aperture]
        for _ in range(2 if len(table) else 0):  # the cut moves the median
            table[:, 0] -= np.quantile(table[:, 0], 0.5, method="lower")
            if self.interlopers:
                table = table[np.abs(table[:, 0]) <= self.velocity_cut]
        return table


def hubble_rate(source: object, stated: Mapping[str, float], redshift: float) -> float:
    """H(z) in km/s per Mpc/h, with Ωm = 0.3 unless it is stated."""
    cosmology = Cosmology.from_stated(source, stated, omega_m=0.3, sigma_8=1.0, omega_b=0.002)
    return HUBBLE_VELOCITY * cosmology.expansion_rate(redshift)


def observe(catalogue: Catalogue, survey: Survey, number: int) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each massive halo with its galaxies as seen along each axis, if it has enough.

    Galaxies are members drawn at random, anew for each axis; `number` keys the draws.
    """
    box_size, index, redshift = catalogue.box_size, catalogue.halo_index, catalogue.redshift
    # In km/s per comoving Mpc/h.
    hubble = hubble_rate("the catalogue", catalogue.parameters, redshift) / (1 + redshift)
    if survey.interlopers and box_size * hubble < 2 * survey.velocity_cut:
        raise UserError(
            f"a box of {box_size:g} Mpc/h is shorter than the cylinder of interlopers; "
            "use a larger one, or --no-interlopers"
        )
    counts = np.bincount(index, minlength=len(catalogue.mass))
    members = np.split(np.argsort(index, kind="stable"), counts.cumsum()[:-1])
    chance_of_galaxy = (catalogue.mass / counts.clip(1) / survey.mass_per_galaxy)[index]
    massive = np.flatnonzero((catalogue.mass >= survey.least_mass) & (counts > 0))

    def offsets(rows: np.ndarray, centre: np.ndarray) -> np.ndarray:
        return (catalogue.pos[rows] - centre + box_size / 2) % box_size - box_size / 2

    for sight in range(3):
        sky = [axis for axis in range(3) if axis != sight]
        seen = (
            np.random.default_rng([survey.seed, number, sight]).random(len(index))
            < chance_of_galaxy
        )
        galaxies = np.flatnonzero(seen)
        # Twice, as a tiny negative coordinate first wraps to box_size itself.
        tree = KDTree(
            catalogue.pos[galaxies][:, sky].astype(float) % box_size % box_size, boxsize=box_size
        )
        for halo in massive:
            own = members[halo]
            centre = catalogue.pos[own[0]] + np.median(offsets(own, catalogue.pos[own[0]]), axis=0)
            rows = own[seen[own]]
            if survey.interlopers:
                rows = galaxies[tree.query_ball_point(centre[sky], survey.aperture)]
            places = offsets(rows, centre)
            velocities = catalogue.vel[rows, sight] - catalogue.vel[own, sight].mean()
            velocities = velocities + hubble * places[:, sight]
            near = np.abs(velocities) <= (survey.velocity_cut if survey.interlopers else np.inf)
            table = survey.select(velocities[near], np.hypot(*places[near][:, sky].T))
            if len(table) >= FEWEST_GALAXIES:
                yield int(halo), table
