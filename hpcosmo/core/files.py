"""Writing files safely, stamping them with versions, and the cache folder."""

import glob
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from hpcosmo.core import __version__
from hpcosmo.core.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path` that takes its place, whole and durable, on success."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: is not a regular file; name a file to write")
    path = path.resolve() if path.is_symlink() else path
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        draft.unlink(missing_ok=True)


def remove_drafts(folder: Path, ending: str = "") -> None:
    """Delete what killed jobs left half written. Only for a job that holds the output's lock."""
    for draft in folder.glob(f".draft-{'?' * 12}-{glob.escape(ending) or '*'}"):
        draft.unlink(missing_ok=True)


def link(path: Path, target: Path) -> None:
    """A relative link, which survives moving both. It replaces a link, and nothing else."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_symlink():
        path.unlink()
    path.symlink_to(os.path.relpath(target.resolve(), path.parent.resolve()))


def write_text(path: Path, text: str) -> None:
    if path.is_char_device() or path.is_fifo():  # such as /dev/null
        path.write_text(text, encoding="utf-8")
        return
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, default=lambda array: array.tolist()) + "\n")


def is_own(path: Path, mark: str, anywhere: bool = False) -> bool:
    """Whether there is no file to lose, or it has the mark that we write at its start.

    `anywhere` searches all of it, since a PDF keeps its metadata near the end.
    """
    if not (path.is_file() and path.stat().st_size):
        return True
    with path.open("rb") as file:
        return mark.encode() in file.read(-1 if anywhere else 4096)


def require_own(path: Path, mark: str, anywhere: bool = False) -> None:
    """Refuse to go on if a file is there that lacks our mark."""
    if not is_own(path, mark, anywhere):
        raise UserError(
            f"{path}: was not made by hpcosmo from this input, and would be overwritten; "
            "rename it, or choose another output"
        )


def stamp(format_version: int) -> dict[str, Any]:
    """The version fields that every stored file carries."""
    return {"format_version": format_version, "hpcosmo_version": __version__}


def check_stamp(path: Path, fields: Mapping[str, Any], newest: int) -> None:
    if fields["format_version"] > newest:
        raise UserError(
            f"{path}: has format {fields['format_version']}, and this hpcosmo reads up to "
            f"{newest}; upgrade hpcosmo"
        )


def cache_folder(name: str) -> Path:
    """A folder for results that can be computed again. It may be read-only, or missing."""
    folder = Path(os.environ.get("HPCOSMO_CACHE") or user_cache_path("hpcosmo")) / name
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder
