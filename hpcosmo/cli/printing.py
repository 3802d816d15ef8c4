"""Results as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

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


def warn_of_bounds(source: object, prediction: Prediction) -> None:
    for name, entry in prediction.items():
        if entry["at_bound"]:
            log.warning("%s: the fit hit a bound of %s, so read it as a limit", source, name)
