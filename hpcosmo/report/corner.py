"""One posterior's corner plot, as a file. Importing this loads neither matplotlib nor GetDist."""

import os
from pathlib import Path

from hpcosmo.core.errors import UserError
from hpcosmo.core.files import replacing, require_own
from hpcosmo.inference.posterior import Posterior

_SUFFIXES = (".pdf", ".png", ".svg")


def require_free_plot(path: Path, origin: str) -> None:
    """Only a plot with the same origin, a digest of the snapshot and the model, is replaced."""
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path}: a plot's name gives its format; end it in .pdf, .png or .svg")
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: is not a regular file; name a file to write")
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"{path}: cannot be written in {folder}; choose another output")
    require_own(path, _mark(origin), anywhere=True)


def draw_posterior(posterior: Posterior, path: Path, origin: str) -> None:
    """Draw every free parameter and state the held ones, in the format of the path's suffix."""
    from hpcosmo.report.corner_figures import one_posterior
    from hpcosmo.report.saving import own_style, rendered

    require_free_plot(path, origin)
    with own_style():
        content = rendered(one_posterior(posterior), path.suffix.lower()[1:], _mark(origin))
    with replacing(path) as draft:
        draft.write_bytes(content)


def _mark(origin: str) -> str:
    return f"hpcosmo posterior, from {origin}."
