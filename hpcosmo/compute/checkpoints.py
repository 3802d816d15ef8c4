"""Saving unfinished training, and refusing a checkpoint that cannot be resumed from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import torch

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import replacing

Checkpoint = dict[str, Any]  # of tensors, and of Python's own numbers and containers


def save_checkpoint(path: Path, content: Checkpoint) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:
            # After a failed write, such as on a full disk, torch fails again in closing the file.
            raise (error.__context__ or error) from None


def load_checkpoint(path: Path, fields: Iterable[str]) -> Checkpoint:
    """The saved content, which has these fields, or else nothing if there is no such file.

    Tensors are mapped from the disk, on the CPU. No code in the file is run.
    """
    if not path.exists():
        return {}
    with path.open("rb") as file:
        try:
            # torch writes a zip archive, and does not check the checksums in it.
            intact = ZipFile(file).testzip() is None
            content = torch.load(path, "cpu", weights_only=True, mmap=True) if intact else None
        except Exception as error:  # damage raises errors of many kinds
            raise _refusal(path) from error
    if not isinstance(content, dict) or not content.keys() >= set(fields):
        raise _refusal(path)
    return content


def require_same_shapes(
    path: Path, saved: Mapping[str, torch.Tensor], wanted: Mapping[str, torch.Tensor]
) -> None:
    """Refuse the checkpoint at `path` unless it holds a tensor like each of the wanted ones."""
    if any(name not in saved or saved[name].shape != wanted[name].shape for name in wanted):
        raise _refusal(path)


def _refusal(path: Path) -> UserError:
    return UserError(
        f"{path}: the checkpoint is damaged, or was not saved by this training; "
        "delete it, and that estimator trains from the start"
    )
