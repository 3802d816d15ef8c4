"""Whole runs, training and reports."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from hpcosmo.api.ranks import ranks_of
from hpcosmo.core.progress import log
from hpcosmo.dataset.reader import Dataset, open_dataset
from hpcosmo.estimators.estimator import Estimator
from hpcosmo.estimators.summaries import SummariesSettings
from hpcosmo.models.files import load_models
from hpcosmo.models.model import Model
from hpcosmo.parallel.world import on_root
from hpcosmo.pipeline import run as stages
from hpcosmo.pipeline.config import ConfigSource, Overrides, load_config, name_of
from hpcosmo.pipeline.evaluate import evaluate
from hpcosmo.pipeline.folder import RunFolder
from hpcosmo.pipeline.summary_table import read_columns, store_rows, summary_rows
from hpcosmo.pipeline.train import earlier_tables, training_config
from hpcosmo.report.metrics import Results, Scores, scores_of
from hpcosmo.snapshots.locating import kind_of

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


@dataclass(frozen=True)
class Run:
    """What `run`, `train` and `write_report` give.

    - `model`: the default `Model`: the hybrid, or else the best on validation
    - `models`: every `Model`, by its estimator's name
    - `scores`: on the test cubes, as `scores[estimator][parameter]["mean_relative_error"]`
    - `checks`: the same, by the name of each check
    - `cubes`: how many were scored, for "test" and for each check
    - `folder`, `report`: the paths of the run folder and of its page, or None
    """

    models: dict[str, Model]
    scores: Scores
    checks: dict[str, Scores]
    cubes: dict[str, int]
    folder: Path | None
    report: Path | None = None

    @property
    def model(self) -> Model:
        return min(self.models.values(), key=lambda model: model.preference)


def run(
    config: ConfigSource,
    output: str | os.PathLike[str] | None = None,
    *,
    overrides: Overrides | None = None,
    device: str | None = None,
    comm: Intracomm | None = None,
) -> Run:
    """Simulate a suite, train on it and write the report. The same call again resumes.

    - `config`: a preset's name, a TOML file, or a dict of its tables
    - `output`: the run folder; by default `runs/NAME`, after the preset or the file
    - `overrides`: changes to the settings, such as `{"suite.simulations": 100}`
    - `device`: "auto", "cpu" or "cuda"; by default the settings'
    """
    settings = load_config(config, overrides, device)
    name = "run" if isinstance(config, Mapping) else Path(name_of(config)).stem
    folder = RunFolder(Path(output or Path("runs") / name))
    return _as_run(stages.run_all(settings, folder, ranks_of(comm)), folder.root, folder.report)


def train(
    dataset: str | os.PathLike[str] | Dataset | Mapping[str, ArrayLike],
    output: str | os.PathLike[str] | None = None,
    *,
    estimators: Sequence[str | type[Estimator]] | None = None,
    config: ConfigSource | None = None,
    overrides: Overrides | None = None,
    code: Sequence[object] = (),
    score: bool = True,
    device: str | None = None,
    comm: Intracomm | None = None,
) -> Run:
    """Fit estimators, calibrate them, and score them on the test cubes.

    - `dataset`: a `Dataset` or its file; or a table of ready summaries, as a text file or as a
      dict of columns
    - `output`: the run folder, where the same call resumes. Without one, nothing is kept on disk
    - `estimators`: names, or your own `Estimator` classes; by default those that suit the dataset
    - `config`, `overrides`, `device`: as for `run`; they change the dataset's own settings
    - `code`: any code of yours that only the dataset's settings, or earlier models, name
    - `score`: False leaves the scores for `write_report`
    """
    comm = ranks_of(comm)
    if isinstance(dataset, str | os.PathLike) and not _is_table(Path(dataset)):
        dataset = open_dataset(dataset)
    with _run_folder(output, comm) as folder, stages.holding(folder, comm):
        stored = dataset.settings if isinstance(dataset, Dataset) else {}
        earlier = earlier_tables(stored, folder, code, comm)
        settings = training_config(earlier, config, overrides, estimators, device)
        if not isinstance(dataset, Dataset):
            choice = settings.estimator_settings("summaries")
            assert isinstance(choice, SummariesSettings)
            rows = summary_rows(*read_columns(dataset), settings.training.targets, choice)
            log.info("the table's summaries: %s", ", ".join(rows.names))
            on_root(comm, lambda: store_rows(rows, folder.dataset))
            dataset = open_dataset(folder.dataset)
        stages.train_on(settings, dataset, folder, comm)
        code, kept = [*settings.users_code, *code], folder.root if output else None
        if score:
            return _as_run(evaluate(folder, settings.runtime.device, comm, code), kept)
        models = on_root(comm, lambda: load_models(folder.root))
        by_name = {one.description.estimator: replace(one, code=tuple(code)) for one in models}
        return Run(by_name, {}, {}, {}, kept)


def write_report(
    folder: str | os.PathLike[str],
    *,
    beside: Sequence[str | os.PathLike[str]] = (),
    code: Sequence[object] = (),
    device: str = "auto",
    comm: Intracomm | None = None,
) -> Run:
    """Score a run folder's models, and write its `metrics.json`, `report.html` and figures.

    - `beside`: other run folders, whose models are scored on this one's checks
    - `code`: any code of yours that the models need, and the folder's settings cannot import
    """
    own = RunFolder(Path(folder))
    results = stages.report(own, list(map(Path, beside)), device, code, ranks_of(comm))
    return _as_run(results, own.root, own.report)


def _is_table(path: Path) -> bool:
    return path.is_file() and path.suffix not in (".h5", ".hdf5") and kind_of(path) == "text"


@contextmanager
def _run_folder(output: str | os.PathLike[str] | None, comm: Intracomm) -> Iterator[RunFolder]:
    if output is not None:
        yield RunFolder(Path(output))
        return
    with ExitStack() as stack:
        # Ranks on other nodes cannot see this node's temporary folder.
        parent = Path.cwd() if comm.size > 1 else None
        root = on_root(comm, lambda: stack.enter_context(TemporaryDirectory(dir=parent)))
        yield RunFolder(Path(root))
        comm.Barrier()


def _as_run(results: Results, folder: Path | None, report: Path | None = None) -> Run:
    parts = {"test": results.test} | results.checks
    return Run(
        models={outcome.name: outcome.model for outcome in results.test},
        scores=scores_of(results.test),
        checks={name: scores_of(outcomes) for name, outcomes in results.checks.items()},
        cubes={name: len(outcomes[0].cubes) for name, outcomes in parts.items()},
        folder=folder,
        report=report,
    )
