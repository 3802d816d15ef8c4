"""The masses and anomaly scores of observed clusters."""

from typing import Any

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.halos.clusters.masses import INPUTS, MassModel
from hpcosmo.halos.clusters.members import Members
from hpcosmo.halos.clusters.observing import FEWEST_GALAXIES


def weigh_clusters(model: MassModel, members: Members) -> list[dict[str, Any]]:
    """A record for each cluster, the most anomalous first. One that cannot be weighed says why."""
    views = {name: model.survey.select(*galaxies) for name, galaxies in members.items()}
    records = {name: {"cluster": name, "galaxies": len(view)} for name, view in views.items()}
    usable = [name for name, view in views.items() if len(np.unique(view[:, 0])) >= FEWEST_GALAXIES]
    if not usable:
        raise UserError(
            f"no cluster has {FEWEST_GALAXIES} distinct galaxies within the model's cuts; check "
            "that velocities are in km/s, and --length-unit"
        )
    found = model.estimate([views[name] for name in usable])
    scatter = model.scatter[list(INPUTS)[views[usable[0]].shape[1] - 1]]
    low, high = model.arrays["mass_range"]
    for row, name in enumerate(usable):
        records[name] |= {
            "log10_mass": found["machine"][row],
            "error": scatter,
            "at_bound": not low + scatter < found["machine"][row] < high - scatter,
            "log10_mass_power_law": found["power_law"][row],
            "anomaly": found["anomaly"][row],
        }
    return sorted(records.values(), key=lambda record: -record.get("anomaly", -np.inf))
