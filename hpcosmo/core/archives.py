"""Models on disk: plain arrays and one JSON header in an .npz file, which runs no code to load."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_type_hints

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import check_stamp, replacing, stamp

Record = TypeVar("Record")


class Archive(NamedTuple):
    """One kind of file."""

    header_name: str
    format_version: int
    complaint: str  # about a file of any other kind

    def holds(self, path: Path) -> bool:
        return zipfile.is_zipfile(path) and zipfile.Path(path, f"{self.header_name}.npy").exists()

    def save(self, path: Path, header: dict[str, Any], arrays: dict[str, Any]) -> None:
        text = json.dumps(stamp(self.format_version) | header)
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **{self.header_name: text} | arrays)

    def load(self, path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
            header = json.loads(str(arrays.pop(self.header_name)))
        except (KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"{path}: {self.complaint}") from error
        check_stamp(path, header, self.format_version)
        return header, arrays


def to_arrays(record: Any, name: str) -> dict[str, np.ndarray]:
    """The fields of a dataclass of arrays, or of such dataclasses, under dotted names."""
    if not is_dataclass(record):
        return {name: np.asarray(record)}
    parts = [to_arrays(getattr(record, one.name), f"{name}.{one.name}") for one in fields(record)]
    return {key: array for part in parts for key, array in part.items()}


def from_arrays(kind: type[Record], arrays: Mapping[str, Any], name: str) -> Record:
    """What `to_arrays` was given."""
    if not is_dataclass(kind):
        return arrays[name]
    hints = get_type_hints(kind).items()
    return kind(**{key: from_arrays(hint, arrays, f"{name}.{key}") for key, hint in hints})
