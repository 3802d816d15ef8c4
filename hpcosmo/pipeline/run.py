"""The stages put together, as the commands run them. All are collective and resumable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import link, write_text
from hpcosmo.dataset.reader import open_dataset
from hpcosmo.dataset.writer import rows_to_do
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.config import Config, write_config
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.simulate import Suite
from hpcosmo.pipeline.train import (
    check_resumable,
    plan_training,
    train_estimators,
    training_config,
)
from hpcosmo.report.metrics import Results

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_all(config: Config, folder: RunFolder, comm: Intracomm) -> Results:
    suite = Suite(config, comm)
    blueprint = suite.blueprint()
    names = plan_training(config, blueprint, comm)

    def claim() -> None:
        rows_to_do(folder.dataset, blueprint)
        check_resumable(config, blueprint.fingerprint, folder)
        write_config(folder.config, config.as_dict())

    with _holding(folder, comm):
        on_root(comm, claim)
        suite.simulate(folder.dataset)
        simulate_checks(config, folder.checks, comm)
        train_estimators(config, names, open_dataset(folder.dataset), folder, comm)
        return _report(folder, config.runtime.device, comm)


def simulate_checks(config: Config, folder: Path, comm: Intracomm) -> None:
    for name, check in config.check_configs().items():
        Suite(check, comm).simulate(folder / f"{name}.h5")


def train(
    dataset_path: Path,
    folder: RunFolder,
    source: str | None,
    overrides: Sequence[str],
    score: bool,
    comm: Intracomm,
) -> Results | None:
    dataset = open_dataset(dataset_path)
    with _holding(folder, comm):
        config = on_root(comm, lambda: training_config(dataset, folder, source, overrides))
        train_estimators(config, plan_training(config, dataset, comm), dataset, folder, comm)
        return evaluate(folder, config.runtime.device, comm) if score else None


def report(
    folder: RunFolder, beside: Sequence[Path], device_choice: str, comm: Intracomm
) -> Results:
    """The runs in `beside` stay in the folder's later reports."""
    for one in (folder, *map(RunFolder, beside)):
        if not one.config.exists():
            raise UserError(f"{one.root}: is not a run folder; make one with 'hpcosmo train'")
    with _holding(folder, comm):
        for other in beside:
            on_root(comm, partial(link, folder.beside / other.resolve().name, other))
        return _report(folder, device_choice, comm)


@contextmanager
def _holding(folder: RunFolder, comm: Intracomm) -> Iterator[None]:
    with exclusive(folder.config, comm):
        on_root(comm, folder.take_over)
        yield


def _report(folder: RunFolder, device_choice: str, comm: Intracomm) -> Results:
    results = evaluate(folder, device_choice, comm)

    def write_page() -> None:
        from hpcosmo.report.page import render_page

        title = folder.root.resolve().name
        settings = folder.config.read_text(encoding="utf-8")
        write_text(folder.report, render_page(title, results, settings))

    on_root(comm, write_page)
    return results
