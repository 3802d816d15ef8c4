"""report.html: one page, with its figures inside it."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from hpcosmo.core import __version__
from hpcosmo.estimators.settings import SIZE_CHECKS
from hpcosmo.report import data_figures, error_figures, network_figures, published
from hpcosmo.report.drawing import symbol
from hpcosmo.report.metrics import Outcome, Results, score


def render_page(title: str, results: Results, settings: str) -> str:
    targets, geometry = results.test[0].targets, results.dataset.geometry
    networks = [one for one in results.test if one.name in ("convnet", *SIZE_CHECKS)]
    voxels = [min(one.model.settings.as_dict()["sub_cube"], geometry.grid) for one in networks]
    sizes = {n * geometry.voxel_size: score(one) for n, one in zip(voxels, networks, strict=True)}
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
        scores={one.name: score(one) for one in results.test if one.name not in SIZE_CHECKS},
        parts={
            part: {one.name: score(one) for one in _learners(found)}
            for part, found in parts.items()
        },
        check_cubes={name: len(outcomes[0].cubes) for name, outcomes in results.checks.items()},
        sizes=dict(sorted(sizes.items())),
        best=_best(results.test).name,
        published=published,
        images={name: _embedded(figure) for name, figure in _figures(results).items()},
        settings=settings,
    )


def _figures(results: Results) -> dict[str, Figure]:
    dataset, outcomes = results.dataset, [o for o in results.test if o.name not in SIZE_CHECKS]
    targets, learners = outcomes[0].targets, _learners(outcomes)
    examples = data_figures.example_cubes(dataset, targets[-1])
    parts = {"test": learners} | {name: _learners(found) for name, found in results.checks.items()}
    drawn = {
        "predictions": error_figures.predicted_against_true(outcomes),
        "coverage": error_figures.coverage(parts),
        "residuals": error_figures.residuals(_best(outcomes), dataset),
        "spectra": data_figures.spectra(dataset, examples, targets),
    }
    if len(targets) > 1:
        drawn["contours"] = error_figures.contours(learners)
    if targets != ["redshift"]:
        drawn["slices"] = data_figures.density_slices(dataset, examples, targets)
        drawn["prior"] = data_figures.prior(dataset, outcomes[0].cubes, targets)
    if results.training:
        drawn["epochs"] = data_figures.epochs(dataset)
        drawn["redshifts"] = error_figures.redshifts(
            {"training": _learners(results.training)} | parts
        )
    if networks := [outcome for outcome in outcomes if "learning_curve" in outcome.model.state]:
        drawn["curves"] = network_figures.learning_curves(networks)
        drawn["spread"] = network_figures.spread(networks)
        inputs = {one.name: one.model.estimator.preferred_inputs() for one in networks}
        drawn["patterns"] = network_figures.patterns(inputs)
    return drawn


def _learners(outcomes: list[Outcome]) -> list[Outcome]:
    aside = {"prior_mean", *SIZE_CHECKS}
    return [one for one in outcomes if one.model.description.estimator not in aside] or outcomes


def _best(outcomes: list[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: outcome.model.preference)


def _embedded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return {"source": source, "width": round(figure.get_figwidth() * 96)}
