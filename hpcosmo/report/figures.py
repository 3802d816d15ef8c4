"""The report's figures."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from hpcosmo.cosmology.parameters import Cosmology
from hpcosmo.dataset.reader import Dataset
from hpcosmo.mesh.shells import shells_of_mesh
from hpcosmo.report import published
from hpcosmo.report.metrics import Outcome, score

_SYMBOLS = {"omega_m": "Ωm", "omega_b": "Ωb", "sigma_8": "σ8", "ln_1e10_a_s": "ln(10¹⁰ As)"}
_SLAB_THICKNESS = 8.0  # Mpc/h


def symbol(name: str) -> str:
    return _SYMBOLS.get(name, name)


def _label(name: str) -> str:
    """Names may be the user's, and a $ would start a formula."""
    return symbol(name).replace("$", r"\$")


def _panels(rows: int, columns: int, height: float = 3.2) -> tuple[Figure, np.ndarray]:
    figure = Figure((max(3.4 * columns, 5), height * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def example_cubes(dataset: Dataset, target: str) -> list[int]:
    """The cubes with the lowest, the median and the highest value of a parameter."""
    order = np.argsort(dataset.parameters[target])
    return order[[0, len(order) // 2, -1]].tolist()


def _describe(dataset: Dataset, cube: int, targets: Sequence[str]) -> str:
    return ", ".join(
        f"{_label(name)} = {dataset.parameters[name][cube]:.3f}" for name in targets[:2]
    )


def density_slices(dataset: Dataset, cubes: list[int], targets: list[str]) -> Figure:
    figure, panels = _panels(1, len(cubes))
    box_size, grid = dataset.geometry.box_size, dataset.geometry.grid
    planes = max(1, round(_SLAB_THICKNESS * grid / box_size))
    for panel, cube in zip(panels[0], cubes, strict=True):
        slab = np.maximum(dataset.density[cube, :planes].mean(axis=0), 1e-3)
        image = panel.imshow(
            slab, "magma", LogNorm(0.1, 30), origin="lower", extent=(0, box_size, 0, box_size)
        )
        panel.set(title=_describe(dataset, cube, targets), xlabel="Mpc/h")
    figure.colorbar(image, ax=panels[0], label="ρ / mean", shrink=0.8)
    return figure


def prior(dataset: Dataset, test_cubes: np.ndarray, targets: list[str]) -> Figure:
    columns = dataset.parameters
    varied = [name for name in ("ln_1e10_a_s",) if np.ptp(columns.get(name, 0)) > 1e-9]
    names = list(dict.fromkeys(targets + varied))[:3]
    pairs = list(combinations(names, 2)) or [("cube", names[0])]
    columns = {"cube": np.arange(len(dataset)), **columns}
    figure, panels = _panels(1, len(pairs))
    for panel, (x, y) in zip(panels[0], pairs, strict=True):
        panel.scatter(columns[x], columns[y], 6, "0.65", label="training and validation")
        panel.scatter(columns[x][test_cubes], columns[y][test_cubes], 12, "C3", label="test")
        panel.set(xlabel=_label(x), ylabel=_label(y))
    figure.legend(*panel.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def predicted_against_true(outcomes: list[Outcome]) -> Figure:
    targets = outcomes[0].targets
    figure, panels = _panels(len(targets), len(outcomes))
    for column, outcome in enumerate(outcomes):
        for row, (name, scores) in enumerate(score(outcome).items()):
            panel: Axes = panels[row, column]
            truth = outcome.truth[:, row]
            panel.errorbar(
                truth, outcome.values[:, row], outcome.errors[:, row],
                fmt="o", markersize=3, elinewidth=0.5, color=f"C{column}",
            )  # fmt: skip
            panel.plot(*[[truth.min(), truth.max()]] * 2, color="0.3", linewidth=0.8)
            panel.set_title(f"{outcome.name}: {scores['mean_relative_error']:.2%}")
            panel.set(xlabel=f"true {_label(name)}", ylabel=f"predicted {_label(name)}")
            if column:
                panel.sharey(panels[row, 0])
                panel.autoscale()
    return figure


def spectra(dataset: Dataset, cubes: list[int], targets: list[str]) -> Figure:
    figure = Figure((8, 5.5), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    for colour, cube in enumerate(cubes):
        power, style = dataset.power[cube], {"color": f"C{colour}"}
        upper.loglog(dataset.k, power, ".", label=_describe(dataset, cube, targets), **style)
        if (theory := _halofit(dataset, cube)) is not None:
            upper.loglog(dataset.k, theory, linewidth=1, **style)
            lower.plot(dataset.k, power / theory, ".-", linewidth=0.8, **style)
    scatter = 1 / np.sqrt(dataset.modes)
    lower.fill_between(dataset.k, 1 - scatter, 1 + scatter, color="0.88")
    lower.set(xlabel="k [h/Mpc]", ylabel="measured / halofit", ylim=(0.4, 1.6))
    upper.set_ylabel("P [(Mpc/h)³]")
    upper.legend()
    return figure


def _halofit(dataset: Dataset, cube: int) -> np.ndarray | None:
    """Theory averaged over each bin's modes, if the cube's whole cosmology is known."""
    names = ("omega_m", "omega_b", "h", "n_s", "sigma_8", "redshift")
    if not set(names) <= set(dataset.parameters):
        return None
    known = {name: float(dataset.parameters[name][cube]) for name in names}
    redshift = known.pop("redshift")
    shells = shells_of_mesh(dataset.geometry.spectrum_mesh)
    k = shells.lengths * 2 * np.pi / dataset.geometry.box_size
    return shells.average(Cosmology(**known).nonlinear_power(k, redshift))


def learning_curves(networks: list[Outcome]) -> Figure:
    figure, panels = _panels(1, len(networks))
    for panel, outcome in zip(panels[0], networks, strict=True):
        epoch, training, validation = outcome.model.state["learning_curve"].T
        panel.plot(epoch, training, ".-", label="training")
        panel.plot(epoch, validation, ".-", label="validation")
        panel.set(title=outcome.name, xlabel="epoch", ylabel="L1 loss per sub-cube")
        panel.set_ylim(bottom=0)
        panel.legend()
    return figure


def spread(networks: list[Outcome]) -> Figure:
    targets = networks[0].targets
    figure, panels = _panels(1, len(targets), height=1.8 + 0.6 * len(networks))
    for column, (panel, name) in enumerate(zip(panels[0], targets, strict=True)):
        for kind, papers in published.SPREAD.items():
            bars = {one.name: one.spread[kind][column] for one in networks if kind in one.spread}
            bars |= {"published": papers[name]} if name in papers else {}
            labels = [f"{source}, {kind}" for source in bars]
            colours = ["0.7" if source == "published" else "C0" for source in bars]
            panel.bar_label(panel.barh(labels, bars.values(), color=colours), fmt=" %.2g")
        panel.set_xlabel(f"standard deviation of {_label(name)}")
        panel.invert_yaxis()
        panel.margins(x=0.35)
    figure.set_figwidth(4.8 * len(targets))
    return figure
