"""The stages put together in a run folder. All are collective and resumable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import write_text
from hpcosmo.core.user_code import names_in
from hpcosmo.dataset.reader import Dataset, open_dataset
from hpcosmo.dataset.writer import rows_to_do
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.config import Config, read_tables, write_config
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.recipes import require_resumable, stored_recipes
from hpcosmo.pipeline.simulate import Suite, with_solver_of
from hpcosmo.pipeline.train import plan_training, train_estimators
from hpcosmo.report.metrics import Results

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_all(config: Config, folder: RunFolder, comm: Intracomm) -> Results:
    config = with_solver_of(folder.dataset, config, comm)
    suite = Suite(config, comm)
    blueprint = suite.blueprint()
    names = plan_training(
        config, blueprint.geometry, blueprint.parameters, blueprint.simulation, comm
    )

    def claim() -> None:
        rows_to_do(folder.dataset, blueprint)
        require_resumable(config, folder, None)
        if not folder.dataset.exists():
            for path, recipe in stored_recipes(folder, names).items():
                if recipe["dataset"] != blueprint.fingerprint:
                    raise UserError(f"{path}: is from another suite; choose another output")
        write_config(folder.config, config.as_dict())

    with holding(folder, comm):
        on_root(comm, claim)
        suite.simulate(folder.dataset)
        simulate_checks(config, folder.checks, comm)
        train_estimators(config, names, open_dataset(folder.dataset), folder, comm)
        return _report(folder, config.runtime.device, config.users_code, comm)


def simulate_checks(config: Config, folder: Path, comm: Intracomm) -> None:
    for name, check in config.check_configs().items():
        Suite(check, comm).simulate(folder / f"{name}.h5")


def train_on(config: Config, dataset: Dataset, folder: RunFolder, comm: Intracomm) -> None:
    """For a job that holds the folder."""
    simulation = dataset.independent_simulations(comm)
    names = plan_training(config, dataset.grids, dataset.parameters, simulation, comm)
    train_estimators(config, names, dataset, folder, comm)


def report(
    folder: RunFolder,
    beside: Sequence[Path],
    device_choice: str,
    code: Sequence[object],
    comm: Intracomm,
) -> Results:
    """The runs in `beside` stay in the folder's later reports."""
    for one in (folder, *map(RunFolder, beside)):
        if not one.config.exists():
            raise UserError(f"{one.root}: is not a run folder; make one with 'hpcosmo train'")
    with holding(folder, comm):
        for other in beside:
            on_root(comm, partial(folder.add_beside, other))
        # The code that the folder's own settings name is run, as for `train`.
        named = names_in(read_tables(folder.config))
        return _report(folder, device_choice, [*named, *code], comm)


@contextmanager
def holding(folder: RunFolder, comm: Intracomm) -> Iterator[None]:
    with exclusive(folder.config, comm):
        on_root(comm, folder.take_over)
        yield


def _report(
    folder: RunFolder, device_choice: str, code: Sequence[object], comm: Intracomm
) -> Results:
    results = evaluate(folder, device_choice, comm, code)

    def write_page() -> None:
        from hpcosmo.report.figure_files import write_figures
        from hpcosmo.report.page import render_report

        title = folder.root.resolve().name
        settings = folder.config.read_text(encoding="utf-8")
        page, pdfs = render_report(title, results, settings)
        write_figures(folder.figures, pdfs)
        write_text(folder.report, page)

    on_root(comm, write_page)
    return results
