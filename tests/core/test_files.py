import os
import threading

import pytest

from hpcosmo import UserError
from hpcosmo.core.files import replacing, write_text


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_text(path := tmp_path / "result", "old")
    with pytest.raises(UserError, match="No space"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"result": "old"}


def test_links_and_pipes_are_written_through(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "target")
    write_text(link, "text")
    assert (link.is_symlink(), (tmp_path / "target").read_text()) == (True, "text")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_text, args=(pipe, "text"), daemon=True).start()
    assert (pipe.read_text(), pipe.is_fifo()) == ("text", True)
