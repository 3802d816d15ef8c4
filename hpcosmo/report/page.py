"""report.html: one page, with its figures inside it."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from hpcosmo.core import __version__
from hpcosmo.estimators.convnet.estimator import Convnet
from hpcosmo.estimators.registry import BUILT_IN
from hpcosmo.report import data_figures, error_figures, network_figures, published
from hpcosmo.report.drawing import symbol
from hpcosmo.report.metrics import Outcome, Results, score


def render_page(title: str, results: Results, settings: str) -> str:
    targets, geometry = results.test[0].targets, results.dataset.grids
    templates = Environment(
        loader=PackageLoader("hpcosmo.report", "."), autoescape=True, undefined=StrictUndefined
    )
    parts = {"own test cubes": results.test + results.beside, **results.checks}
    return templates.get_template("page.html").render(
        title=title,
        version=__version__,
        geometry=geometry,
        cubes=len(results.dataset),
        test_cubes=len(results.test[0].cubes),
        targets={name: symbol(name) for name in targets},
        scores={one.name: score(one) for one in results.test if one.model.role != "check"},
        parts={
            part: {one.name: score(one) for one in _learners(found)}
            for part, found in parts.items()
        },
        check_cubes={name: len(outcomes[0].cubes) for name, outcomes in results.checks.items()},
        sizes=_by_sub_cube_size(results),
        best=_best(results.test).name,
        published=published,
        images={name: _embedded(figure) for name, figure in _figures(results).items()},
        settings=settings,
    )


def _by_sub_cube_size(results: Results) -> dict[float, dict[str, dict[str, float]]]:
    """The conv-nets' scores, by the side of their sub-cubes in Mpc/h."""
    sizes = {}
    for one in results.test:
        if issubclass(BUILT_IN.get(one.name, object), Convnet):
            geometry = results.dataset.geometry
            voxels = min(one.model.description.recipe[one.name]["sub_cube"], geometry.grid)
            sizes[voxels * geometry.voxel_size] = score(one)
    return dict(sorted(sizes.items()))


def _figures(results: Results) -> dict[str, Figure]:
    dataset, outcomes = results.dataset, [o for o in results.test if o.model.role != "check"]
    targets, learners = outcomes[0].targets, _learners(outcomes)
    parts = {"test": learners} | {name: _learners(found) for name, found in results.checks.items()}
    drawn = {
        "predictions": error_figures.predicted_against_true(outcomes),
        "coverage": error_figures.coverage(parts),
        "residuals": error_figures.residuals(_best(outcomes), dataset),
    }
    if len(targets) > 1:
        drawn["contours"] = error_figures.contours(learners)
    if targets != ["redshift"]:
        drawn["prior"] = data_figures.prior(dataset, outcomes[0].cubes, targets)
    if dataset.grids:
        examples = data_figures.example_cubes(dataset, targets[-1])
        drawn["spectra"] = data_figures.spectra(dataset, examples, targets)
        if targets != ["redshift"]:
            drawn["slices"] = data_figures.density_slices(dataset, examples, targets)
        if results.training:
            drawn["epochs"] = data_figures.epochs(dataset)
    if results.training:
        drawn["redshifts"] = error_figures.redshifts(
            {"training": _learners(results.training)} | parts
        )
    if networks := [outcome for outcome in outcomes if "learning_curve" in outcome.model.state]:
        drawn["curves"] = network_figures.learning_curves(networks)
        drawn["spread"] = network_figures.spread(networks)
    inputs = {
        one.name: patterns
        for one in networks
        if not one.model.users_code
        and (patterns := one.model.estimator.preferred_inputs()) is not None
    }
    if inputs:
        drawn["patterns"] = network_figures.patterns(inputs)
    return drawn


def _learners(outcomes: list[Outcome]) -> list[Outcome]:
    return [one for one in outcomes if one.model.role == "estimator"] or outcomes


def _best(outcomes: list[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: outcome.model.preference)


def _embedded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return {"source": source, "width": round(figure.get_figwidth() * 96)}
