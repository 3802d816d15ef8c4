"""The stages put together, as the commands run them. All are collective and resumable."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hpcosmo.core.files import write_text
from hpcosmo.dataset.reader import open_dataset
from hpcosmo.dataset.writer import prepare_dataset
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline.config import Config, write_config
from hpcosmo.pipeline.evaluation import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.suite import Suite
from hpcosmo.pipeline.training import (
    check_resumable,
    check_trainable,
    train_estimators,
    training_config,
)
from hpcosmo.report.metrics import Outcome

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def run_all(config: Config, folder: RunFolder, comm: Intracomm) -> list[Outcome]:
    suite = Suite(config, comm)
    blueprint = suite.blueprint()
    check_trainable(config, blueprint.geometry, blueprint.parameters, blueprint.simulation)

    def claim() -> None:
        if folder.dataset.exists():
            prepare_dataset(folder.dataset, blueprint)
        check_resumable(config, blueprint.fingerprint, folder)
        write_config(folder.config, config.as_dict())

    on_root(comm, claim)
    suite.simulate(folder.dataset)
    train_estimators(config, open_dataset(folder.dataset), folder, comm)
    return report(folder, comm)


def train(
    dataset_path: Path,
    folder: RunFolder,
    source: str | None,
    overrides: Sequence[str],
    comm: Intracomm,
) -> list[Outcome]:
    dataset = open_dataset(dataset_path)
    config = on_root(comm, lambda: training_config(dataset, folder, source, overrides))
    train_estimators(config, dataset, folder, comm)
    return evaluate(folder, comm)[1]


def report(folder: RunFolder, comm: Intracomm) -> list[Outcome]:
    dataset, outcomes = evaluate(folder, comm)

    def write_page() -> None:
        from hpcosmo.report.page import render_page

        title = folder.root.resolve().name
        settings = folder.config.read_text(encoding="utf-8")
        write_text(folder.report, render_page(title, dataset, outcomes, settings))

    on_root(comm, write_page)
    return outcomes
