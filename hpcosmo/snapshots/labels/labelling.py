"""The parameters of a set of snapshots, from their headers and a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hpcosmo.core.agreement import agree, option_name
from hpcosmo.core.errors import UserError
from hpcosmo.core.progress import log
from hpcosmo.cosmology.parameters import DEFAULTS
from hpcosmo.snapshots.headers import Header
from hpcosmo.snapshots.labels.matching import match_rows
from hpcosmo.snapshots.labels.names import with_derived
from hpcosmo.snapshots.labels.paths import cosmology_of, locate_all, simulation_numbers
from hpcosmo.snapshots.labels.table import ParameterTable

# What a dataset without these labels is taken to have.
_IMPLIED = {name: DEFAULTS[name] for name in ("w_0", "w_a", "m_nu")} | {"omega_k": 0.0}


def label_snapshots(
    headers: Sequence[Header], table_path: Path | None, first_row: int | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Each parameter's value for every snapshot, and a number for each snapshot's simulation.

    Snapshots share a number where their paths, headers and rows show them to be outputs of one
    simulation. Those with different numbers may still share their phases.
    """
    table = ParameterTable(table_path) if table_path else None
    several_rows = table is not None and len(table) > 1
    snapshots = locate_all(headers, table_path if several_rows else None)
    labels, rows = [header.parameters for header in headers], None
    if table is not None:
        rows = match_rows(snapshots, table, first_row)
        labels = [_combined(header, table, row) for header, row in zip(headers, rows, strict=True)]
    simulations = simulation_numbers(
        snapshots, list(map(cosmology_of, labels)), rows if several_rows else None
    )
    names = _stated_by_all(headers, labels)
    return {name: np.array([row[name] for row in labels]) for name in names}, np.array(simulations)


def _combined(header: Header, table: ParameterTable, row: int) -> dict[str, float]:
    # The header may complete the row: its h turns the row's Ωb h² into Ωb, for one.
    listed = table.parameters(row)
    helping = {name: value for name, value in header.parameters.items() if name in ("h", "omega_m")}
    listed = listed | with_derived(table.place(row), helping | listed)
    for name, value in header.parameters.items():
        if not agree(listed.get(name, value), value):
            raise UserError(
                f"{header.name}: its header has {name} = {value:.6g}, but {table.place(row)} has "
                f"{listed[name]:.6g}; correct the table, or see --first-row"
            )
    return header.parameters | listed


def _stated_by_all(headers: Sequence[Header], labels: Sequence[dict[str, float]]) -> list[str]:
    """The names of the labels. One that only some snapshots have must be safe to leave out."""
    complete = []
    for name in dict.fromkeys(name for row in labels for name in row):
        silent = [one for one, row in zip(headers, labels, strict=True) if name not in row]
        if not silent:
            complete.append(name)
        elif name == "redshift" or name in _IMPLIED:
            for header, row in zip(headers, labels, strict=True):
                if name in row and not (name in _IMPLIED and agree(row[name], _IMPLIED[name])):
                    raise UserError(
                        f"{silent[0].name}: does not state its {name}, while {header.name} has "
                        f"{row[name]:g}; give {option_name(name)}, or a '{name}' column in --params"
                    )
        else:
            log.warning(
                "%s does not state %s, so no cube is labelled with it", silent[0].name, name
            )
    return complete
