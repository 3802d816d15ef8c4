"""Results as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hpcosmo.core.progress import log

if TYPE_CHECKING:
    from hpcosmo.api.runs import Run
    from hpcosmo.halos.clusters.weighing import ClusterMass
    from hpcosmo.models.prediction import Prediction


def print_scores(run: Run) -> None:
    for part, scores in [("test", run.scores), *run.checks.items()] if run.scores else []:
        width = max(map(len, scores)) + 2
        print(f"Mean relative error on {run.cubes[part]} {part} cubes")
        print(" " * width + "".join(f" {name:>11}" for name in next(iter(scores.values()))))
        for estimator, by_target in scores.items():
            errors = [one["mean_relative_error"] for one in by_target.values()]
            print(f"{estimator:{width}}" + "".join(f" {error:11.2%}" for error in errors))


def print_prediction(prediction: Prediction) -> None:
    for name, entry in prediction.items():
        limit = "  (at the prior's edge: a limit)" if entry["at_bound"] else ""
        print(f"{name} = {entry['value']:.5g} ± {entry['error']:.2g}{limit}")
    if "summaries" in entry:
        held = [f"{name} = {value:.5g}" for name, value in entry["held"].items()]
        free = [
            f"{name} in {low:.4g} to {high:.4g}"
            for name, (low, high) in entry["marginalised"].items()
        ]
        print(f"  held: {', '.join(held) or 'nothing'}")
        print(f"  marginalised: {', '.join(free) or 'nothing'}")
        if entry["chi_squared"] is not None:
            fit = (
                "χ² = {chi_squared:.1f} for {degrees_of_freedom} degrees of freedom, on {summaries}"
            )
            print(f"  {fit.format(**entry)}")


def print_clusters(records: list[ClusterMass]) -> None:
    width = max(7, *(len(record["cluster"]) for record in records))
    print(f"{'cluster':{width}} galaxies  log10 M [M☉/h]  power law  anomaly")
    for record in records:
        start = f"{record['cluster']:{width}} {record['galaxies']:8}"
        if "log10_mass" not in record:
            print(f"{start}  too few galaxies within the cuts")
            continue
        row = "   {log10_mass:6.2f} ± {error:.2f} {log10_mass_power_law:11.2f} {anomaly:8.3f}"
        print(start + row.format(**record) + ("  (near the training edge)" * record["at_bound"]))


def print_fields(fields: dict[Any, Any], indent: str = "") -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            print(f"{indent}{name}:")
            print_fields(value, indent + "  ")
        else:
            print(f"{indent}{name}: {_as_text(value)}")


def _as_text(value: object) -> str:
    if isinstance(value, list):
        separator = ", " if isinstance(value[0], str) else " to "
        return separator.join(dict.fromkeys(map(_as_text, value)))
    return (
        "unknown" if value is None else f"{value:.7g}" if isinstance(value, float) else str(value)
    )


def warn_of_bounds(source: object, prediction: Prediction) -> None:
    for name, entry in prediction.items():
        if entry["at_bound"]:
            log.warning("%s: %s is at a bound of its prior, so read it as a limit", source, name)
