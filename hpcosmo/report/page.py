"""report.html: one page, with its figures inside it."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from hpcosmo.core import __version__
from hpcosmo.dataset.reader import Dataset
from hpcosmo.report import figures, published
from hpcosmo.report.metrics import Outcome, score


def render_page(title: str, dataset: Dataset, outcomes: list[Outcome], settings: str) -> str:
    targets, test_cubes = outcomes[0].targets, outcomes[0].cubes
    examples = figures.example_cubes(dataset, targets[-1])
    networks = [outcome for outcome in outcomes if "learning_curve" in outcome.model.state]
    drawn = {
        "slices": figures.density_slices(dataset, examples, targets),
        "prior": figures.prior(dataset, test_cubes, targets),
        "predictions": figures.predicted_against_true(outcomes),
        "spectra": figures.spectra(dataset, examples, targets),
    }
    if networks:
        drawn |= {"curves": figures.learning_curves(networks), "spread": figures.spread(networks)}
    templates = Environment(
        loader=PackageLoader("hpcosmo.report", "."), autoescape=True, undefined=StrictUndefined
    )
    return templates.get_template("page.html").render(
        title=title,
        version=__version__,
        geometry=dataset.geometry,
        cubes=len(dataset),
        test_cubes=len(test_cubes),
        targets={name: figures.symbol(name) for name in targets},
        scores={outcome.name: score(outcome) for outcome in outcomes},
        published=published,
        images={name: _embedded(figure) for name, figure in drawn.items()},
        settings=settings,
    )


def _embedded(figure: Figure) -> dict[str, object]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return {"source": source, "width": round(figure.get_figwidth() * 96)}
