"""What particle snapshots and ready-made grids have in common."""

import struct
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hpcosmo.core.errors import UserError
from hpcosmo.snapshots.contents import Contents
from hpcosmo.snapshots.identity import digest_of

_SYMPTOMS_OF_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, EOFError, OverflowError),
    *(struct.error, zipfile.BadZipFile, zlib.error),
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a library's failure to make sense of a file as a fault of that file."""
    try:
        yield
    except UserError:
        raise
    except FileNotFoundError as error:
        raise UserError(f"{error.filename or path}: no such file") from error
    except _SYMPTOMS_OF_DAMAGE as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise UserError(
            f"{path}: cannot be read ({cause}); if it is truncated or damaged, copy it again"
        ) from error


@dataclass(frozen=True)
class Snapshot(ABC):
    """Lengths are in Mpc/h, and unknown values are None."""

    path: Path
    contents: Contents
    box_size: float | None

    @property
    def format(self) -> str:
        return self.contents.format

    @property
    @abstractmethod
    def particles(self) -> int:
        """How many are selected; 0 for a ready-made grid."""

    @property
    def redshift(self) -> float | None:
        return self.contents.parameters.get("redshift")

    @property
    def omega_m(self) -> float | None:
        return self.contents.parameters.get("omega_m")

    @property
    def h(self) -> float | None:
        return self.contents.parameters.get("h")

    @cached_property
    def digest(self) -> str:
        """Tells inputs apart by what they hold, whatever their names and the options."""
        with reading(self.path):
            return digest_of(self.contents)

    def describe(self) -> dict[str, Any]:
        """What was understood of the file."""
        return {
            "format": self.format,
            "files": len(self.contents.files),
            "particles": self.particles or None,
            "box_size": self.box_size,
            **{"redshift": None, "omega_m": None, "h": None},
            **self.contents.parameters,
        }

    def require_readable(self) -> float:
        """The box size, or a refusal that names the option which the file still needs."""
        if self.box_size is None:
            raise UserError(f"{self.path}: does not state its box size; give --box-size in Mpc/h")
        return self.box_size
