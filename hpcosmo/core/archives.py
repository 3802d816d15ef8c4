"""Models on disk: plain arrays and one JSON header in an .npz file, which runs no code to load."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import check_stamp, replacing, stamp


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
