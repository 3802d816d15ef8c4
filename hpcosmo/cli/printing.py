"""Results as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hpcosmo.core.progress import log

if TYPE_CHECKING:
    from hpcosmo.estimators.prediction import Prediction
    from hpcosmo.report.metrics import Outcome


def print_scores(outcomes: list[Outcome]) -> None:
    from hpcosmo.report.metrics import score

    print(f"Mean relative error on {len(outcomes[0].cubes)} test cubes")
    print(f"{'':12}" + "".join(f" {name:>11}" for name in outcomes[0].targets))
    for outcome in outcomes:
        errors = [scores["mean_relative_error"] for scores in score(outcome).values()]
        print(f"{outcome.name:12}" + "".join(f" {error:11.2%}" for error in errors))


def print_prediction(prediction: Prediction) -> None:
    for name, entry in prediction.items():
        limit = "  (hit a bound)" if entry["at_bound"] else ""
        print(f"{name} = {entry['value']:.5g} ± {entry['error']:.2g}{limit}")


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
            log.warning("%s: the fit hit a bound of %s, so read it as a limit", source, name)
