"""The stages put together, as the commands run them. All are collective and resumable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import write_text
from hpcosmo.dataset.reader import open_dataset
from hpcosmo.dataset.writer import rows_to_do
from hpcosmo.parallel.locking import exclusive
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.config import Config, write_config
from hpcosmo.pipeline.evaluation import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.suite import Suite
from hpcosmo.pipeline.training import (
    check_resumable,
    plan_training,
    train_estimators,
    training_config,
)
from hpcosmo.report.metrics import Outcome

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_all(config: Config, folder: RunFolder, comm: Intracomm) -> list[Outcome]:
    suite = Suite(config, comm)
    blueprint = suite.blueprint()
    plan_training(config, blueprint, comm)

    def claim() -> None:
        rows_to_do(folder.dataset, blueprint)
        check_resumable(config, blueprint.fingerprint, folder)
        write_config(folder.config, config.as_dict())

    with _holding(folder, comm):
        on_root(comm, claim)
        suite.simulate(folder.dataset)
        train_estimators(config, open_dataset(folder.dataset), folder, comm)
        return _report(folder, comm)


def train(
    dataset_path: Path,
    folder: RunFolder,
    source: str | None,
    overrides: Sequence[str],
    score: bool,
    comm: Intracomm,
) -> list[Outcome]:
    dataset = open_dataset(dataset_path)
    with _holding(folder, comm):
        config = on_root(comm, lambda: training_config(dataset, folder, source, overrides))
        train_estimators(config, dataset, folder, comm)
        return evaluate(folder, comm)[1] if score else []


def report(folder: RunFolder, comm: Intracomm) -> list[Outcome]:
    if not folder.config.exists():
        raise UserError(f"{folder.root}: is not a run folder; make one with 'hpcosmo train'")
    with _holding(folder, comm):
        return _report(folder, comm)


@contextmanager
def _holding(folder: RunFolder, comm: Intracomm) -> Iterator[None]:
    with exclusive(folder.config, comm):
        on_root(comm, folder.take_over)
        yield


def _report(folder: RunFolder, comm: Intracomm) -> list[Outcome]:
    dataset, outcomes = evaluate(folder, comm)

    def write_page() -> None:
        from hpcosmo.report.page import render_page

        title = folder.root.resolve().name
        settings = folder.config.read_text(encoding="utf-8")
        write_text(folder.report, render_page(title, dataset, outcomes, settings))

    on_root(comm, write_page)
    return outcomes
