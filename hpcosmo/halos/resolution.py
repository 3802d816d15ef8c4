"""What a snapshot's particles weigh and how far apart they lie, in zooms and subsamples too."""

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.snapshots.contents import DARK_MATTER, GAS, IN_MEMORY, STARS
from hpcosmo.snapshots.particles import ParticleSnapshot
from hpcosmo.snapshots.scales import CRITICAL_MASS, mean_mass

_SAME_LEVEL = 4.0  # in mass; a zoom's next level is 8 times heavier
_MOST_BARYONS = 0.07  # Ωb, for a header that does not state it
_PER_CELL = 50  # particles, on the grid that tells whether they fill the box
_EMPTY = 0.03  # of the mean density; even voids have more


def masses_and_spacing(
    snapshot: ParticleSnapshot, positions: np.ndarray
) -> tuple[np.ndarray | None, float]:
    """Each particle's mass in M☉/h, or None if nothing tells it, and their mean spacing in Mpc/h.

    Masses are the file's own. Where it has none, or holds a random part of a run's particles,
    those selected stand for all the cold matter.
    """
    box_size, count, facts = snapshot.require_readable(), len(positions), snapshot.parameters
    spacing = box_size / count ** (1 / 3)
    if snapshot.mass_unit is None:
        if "omega_m" not in facts:
            return None, spacing
        if snapshot.has_masses and not _fill_box(positions, box_size):
            raise UserError(f"{snapshot.path}: does not state its mass unit; give --mass-unit")
        return snapshot.relative_masses * mean_mass(snapshot.path, facts, box_size, count), spacing

    masses, types = snapshot.masses, snapshot.particle_types
    dark_types = sorted({block.particle_type for block in snapshot.blocks} - {GAS, STARS})
    if not dark_types:
        return masses, spacing
    dark = types == dark_types[0]
    is_fine = masses < _SAME_LEVEL * masses[dark & (masses > 0)].min()
    if not _fill_box(positions.compress(dark & is_fine, axis=0), box_size):
        volume = _zoomed_volume(snapshot, masses[dark & is_fine].sum())
        return masses, (volume / is_fine.sum()) ** (1 / 3)
    users_own = snapshot.format == IN_MEMORY or "mass_unit" in snapshot.contents.given
    if "omega_m" in facts and DARK_MATTER in dark_types and not users_own:
        masses *= _thinning(snapshot)
    return masses, spacing


def _fill_box(positions: np.ndarray, box_size: float) -> bool:
    """Whether nearly every cell of a coarse grid holds some of them."""
    cells = int(np.clip((len(positions) / _PER_CELL) ** (1 / 3), 4, 8))
    sample = positions[:: max(1, len(positions) // 1_000_000)] % box_size
    counts, _ = np.histogramdd(sample, cells, [(0, box_size)] * 3)
    return bool(np.mean(counts > _EMPTY * counts.mean()) > 0.9)


def _total_mass(snapshot: ParticleSnapshot, *types: int) -> float:
    """In M☉/h, of the file's particles of these types or else of all, whether selected or not."""
    blocks = [one for one in snapshot.contents.blocks if not types or one.particle_type in types]
    return sum(block.total_mass() for block in blocks) * (snapshot.mass_unit or 0.0)


def _zoomed_volume(snapshot: ParticleSnapshot, dark_mass: float) -> float:
    """What the finest dark matter filled at the start: its mass, with its baryons, over ρ̄."""
    facts, baryons = snapshot.parameters, _total_mass(snapshot, GAS, STARS)
    if baryons and {"omega_m", "omega_b"} <= facts.keys():
        baryons = dark_mass * facts["omega_b"] / (facts["omega_m"] - facts["omega_b"])
    if "omega_m" in facts:
        return (dark_mass + baryons) / (facts["omega_m"] * CRITICAL_MASS)
    return (dark_mass + baryons) / _total_mass(snapshot) * snapshot.require_readable() ** 3


def _thinning(snapshot: ParticleSnapshot) -> float:
    """How many particles each stands for: above 1 if more than the baryons is missing from Ωm."""
    facts, box_size = snapshot.parameters, snapshot.require_readable()
    cold, found = mean_mass(snapshot.path, facts, box_size, 1), _total_mass(snapshot)
    baryons = facts.get("omega_b", _MOST_BARYONS) * CRITICAL_MASS * box_size**3
    if found > 0.9 * (cold - baryons):
        return 1.0
    log.info(
        "%s fills its box with %.3g of the matter, so each particle stands for %.3g",
        snapshot.path,
        found / cold,
        cold / found,
    )
    return cold / found
