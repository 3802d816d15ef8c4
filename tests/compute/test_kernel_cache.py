import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from hpcosmo.api.machine import doctor
from hpcosmo.compute import kernel_cache, sorting
from hpcosmo.compute.kernels import kernel

NOBODY = 65534


@pytest.fixture
def cache(monkeypatch):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("HPCOSMO_CACHE", folder)
        monkeypatch.setattr(kernel_cache, "_folder_for", kernel_cache._folder_for.__wrapped__)
        yield Path(folder)


@contextmanager
def read_only(folder):
    """Root may write anywhere, so it becomes another user."""
    paths, user = [folder, *folder.rglob("*")], os.geteuid()
    for path in paths:
        path.chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)
        for path in paths:
            path.chmod(0o755)


def comes_from_the_cache(dtype=np.int32):
    """Run a kernel as a new job would, and check its result."""
    count, counts = kernel(sorting._count.py_func), np.zeros(3, np.int64)
    count(counts, np.array([2, 0, 2], dtype))
    assert counts.tolist() == [1, 0, 2]
    return bool(count.stats.cache_hits)


def flipped(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


def test_a_damaged_kernel_is_compiled_and_saved_again(cache):
    assert not comes_from_the_cache()
    (path,) = cache.rglob("*.nbc")
    for damage in (flipped, lambda content: content[:100], lambda _: b""):
        path.write_bytes(damage(path.read_bytes()))
        assert not comes_from_the_cache()
        assert comes_from_the_cache()


def test_a_read_only_cache_gives_what_it_has_and_lacks_the_rest(cache):
    comes_from_the_cache(np.int32)
    with read_only(cache):
        assert comes_from_the_cache(np.int32)
        assert not comes_from_the_cache(np.uint16)
    assert len(list(cache.rglob("*.nbc"))) == 1


def test_a_home_in_which_no_cache_can_be_made(cache, monkeypatch, tmp_path):
    (home := cache / "a file").touch()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("HPCOSMO_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert not comes_from_the_cache()
    findings = {finding.check: finding for finding in doctor(tmp_path)}
    assert all(finding.passed for finding in findings.values()), findings
    assert "is read-only, which works" in findings["cache"].detail
