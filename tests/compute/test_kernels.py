from pathlib import Path

import numpy as np

import hpcosmo as package
from tests.support import hpcosmo


def test_ranks_fill_an_empty_cache_once_and_leave_the_install_alone(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((500, 3)))
    cache = tmp_path / "cache"

    def run():
        arguments = ["power", tmp_path / "x.npy", "--box-size", 1, "--mesh", 8]
        text = hpcosmo(*arguments, ranks=2, HPCOSMO_CACHE=str(cache)).stdout
        return text, {path: path.stat().st_mtime_ns for path in cache.rglob("*.nbc")}

    first = run()
    assert first[1]
    assert run() == first
    assert not list(Path(package.__file__).parent.rglob("*.nbi"))
