"""The report's figures as PDF files, in a folder where the user may keep others."""

from collections.abc import Mapping
from pathlib import Path

from hpcosmo.core.files import is_own, remove_drafts, replacing
from hpcosmo.core.progress import log


def figure_mark(name: str) -> str:
    """For its metadata. With the name in it, a renamed copy is the user's."""
    return f"hpcosmo report, figure {name}."


def write_figures(folder: Path, pdfs: Mapping[str, bytes]) -> None:
    """Replace an earlier report's figures. The user's files stay; the page has every PDF too."""
    if not folder.is_dir() and (folder.exists() or folder.is_symlink()):
        log.warning("%s: is not a folder, so the figures are only in the page", folder)
        return
    for path in folder.glob("*.pdf"):
        if path.stem not in pdfs and _is_ours(path):
            path.unlink()
    for name, content in pdfs.items():
        path = folder / f"{name}.pdf"
        if path.exists() and not _is_ours(path):
            log.warning("%s: was not made by this report, and is kept; the page has ours", path)
            continue
        remove_drafts(folder, path.name)
        with replacing(path) as draft:
            draft.write_bytes(content)


def _is_ours(path: Path) -> bool:
    has_content = path.is_file() and path.stat().st_size > 0
    return has_content and is_own(path, figure_mark(path.stem), anywhere=True)
