import pickle
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
import torch

from hpcosmo import UserError
from hpcosmo.compute.checkpoints import load_checkpoint, save_checkpoint
from hpcosmo.sets.streaming import StreamedRidge

CONTENT = {"step": 3, "weights": torch.arange(40.0)}
REFUSAL = r"saved\.pt: the checkpoint is damaged.*delete it"


@pytest.fixture
def path(tmp_path):
    save_checkpoint(tmp_path / "saved.pt", CONTENT)
    return tmp_path / "saved.pt"


def test_a_flipped_bit_is_refused_or_changes_nothing(path):
    intact, refused = path.read_bytes(), 0
    for place in range(0, len(intact), 7):
        damaged = bytearray(intact)
        damaged[place] ^= 1 << place % 8
        path.write_bytes(damaged)
        try:
            found = load_checkpoint(path, CONTENT)
        except UserError:
            refused += 1
        else:
            assert found["step"] == 3
            assert found["weights"].tolist() == list(range(40)), place
    assert refused


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:1000]),
        lambda path: path.write_bytes(pickle.dumps(CONTENT)),
        lambda path: torch.save(CONTENT["weights"], path),
        lambda path: torch.save({"epoch": 3}, path),
        lambda path: torch.save(CONTENT | {"step": Trap(path.with_name("ran"))}, path),
    ],
    ids=["empty", "truncated", "no archive", "a tensor", "other fields", "code"],
)
def test_a_damaged_or_foreign_file_gets_one_message(path, spoil):
    spoil(path)
    with pytest.raises(UserError, match=REFUSAL):
        load_checkpoint(path, CONTENT)
    assert list(path.parent.iterdir()) == [path]


def test_a_ridge_refuses_the_sums_of_another_size(path):
    save_checkpoint(
        path, {"sums": torch.ones(1), "origin": torch.ones(11), "bandwidth": 1.0, "done": 1}
    )
    rows = np.eye(4, dtype=np.float32), np.ones((4, 1))
    with pytest.raises(UserError, match=REFUSAL):
        StreamedRidge(10, 1.0, 1.0, 0, min).fit([lambda: rows], [], path)


def test_a_failed_write_keeps_the_last_checkpoint(path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"saved\.pt: cannot be written"):
            save_checkpoint(path, {"weights": torch.ones(100_000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert load_checkpoint(path, CONTENT)["step"] == 3
