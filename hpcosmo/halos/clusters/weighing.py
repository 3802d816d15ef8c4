"""The masses and anomaly scores of observed clusters."""

from typing import NotRequired, TypedDict

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.halos.clusters.masses import MassModel, input_name
from hpcosmo.halos.clusters.members import Members
from hpcosmo.halos.clusters.observing import FEWEST_GALAXIES


class ClusterMass(TypedDict):
    """One cluster's mass, as a dict. One with too few galaxies has only the first two keys.

    - `cluster`: its name
    - `galaxies`: how many lie within the model's cuts
    - `log10_mass`, `error`: of the friends-of-friends mass in M☉/h, and the held-out scatter
    - `at_bound`: whether that is near the edge of the training masses
    - `log10_mass_power_law`: from the velocity dispersion alone
    - `anomaly`: how little it resembles the nearest training clusters
    """

    cluster: str
    galaxies: int
    log10_mass: NotRequired[float]
    error: NotRequired[float]
    at_bound: NotRequired[bool]
    log10_mass_power_law: NotRequired[float]
    anomaly: NotRequired[float]


def weigh_members(model: MassModel, members: Members) -> list[ClusterMass]:
    """The most anomalous cluster comes first."""
    views = {name: model.survey.select(*galaxies) for name, galaxies in members.items()}
    records = {name: ClusterMass(cluster=name, galaxies=len(view)) for name, view in views.items()}
    usable = [name for name, view in views.items() if len(np.unique(view[:, 0])) >= FEWEST_GALAXIES]
    if not usable:
        raise UserError(
            f"no cluster has {FEWEST_GALAXIES} distinct galaxies within the model's cuts; check "
            "--velocity-unit and --length-unit"
        )
    found = model.estimate([views[name] for name in usable])
    scatter = model.scatter[input_name(views[usable[0]])]
    low, high = model.arrays["mass_range"]
    for row, name in enumerate(usable):
        log10_mass = float(found["machine"][row])
        records[name] |= {
            "log10_mass": log10_mass,
            "error": scatter,
            "at_bound": not low + scatter < log10_mass < high - scatter,
            "log10_mass_power_law": float(found["power_law"][row]),
            "anomaly": float(found["anomaly"][row]),
        }
    return sorted(records.values(), key=lambda record: -record.get("anomaly", -np.inf))
