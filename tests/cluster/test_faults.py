"""Kills, signals and a full disk, with Horovod and the mpio driver."""

import random
import shlex
import signal
import time

import pytest

from tests.support import (
    BIN,
    assert_same_dataset,
    assert_same_weights,
    cubes_done,
    hpcosmo,
    launch,
    ranks_of,
    running,
    settings,
    wait_until,
)

SUITE = settings("suite.simulations=400")
TRAINING = [
    *settings("convnet.epochs=4", "convnet.learning_rate=3e-4"),
    "--estimator=convnet",
    "--no-score",
]


@pytest.fixture(scope="module")
def clean(tiny_config, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    hpcosmo("simulate", tiny_config, "-o", folder / "dataset.h5", *SUITE)
    hpcosmo("train", folder / "dataset.h5", "-o", folder, *TRAINING)
    return folder


def kill_ten_times(arguments, log, progress, window):
    """SIGKILL a random rank of 1 to 3: at some moment of start-up, or just after some progress."""
    rng = random.Random(0)
    for attempt in range(10):
        before = progress()
        with running(*arguments, log=log, ranks=rng.randint(1, 3)) as job:
            if attempt % 3:
                wait_until(lambda before=before: progress() != before or job.poll() is not None)
            time.sleep(rng.uniform(0, window if attempt % 3 else 1.5))
            assert job.poll() is None, log.read_text()
            rng.choice(ranks_of(job)).kill()
            assert job.wait(60) != 0


def test_simulate_survives_ten_kills(tiny_config, clean, tmp_path):
    path = tmp_path / "dataset.h5"
    arguments = ["simulate", tiny_config, "-o", path, *SUITE]
    kill_ten_times(arguments, tmp_path / "log", lambda: cubes_done(path), window=0.1)
    left = 400 + 6 - cubes_done(path)
    assert 6 < left < 400
    assert f"simulate: {left}/{left}" in hpcosmo(*arguments, ranks=2).stderr
    assert_same_dataset(path, clean / "dataset.h5")
    assert not list(tmp_path.glob(".draft*"))


def test_train_survives_ten_kills(clean, tmp_path):
    checkpoint = tmp_path / "checkpoints/convnet.pt"
    arguments = ["train", clean / "dataset.h5", "-o", tmp_path, *TRAINING]
    kill_ten_times(
        arguments, tmp_path / "log", lambda: checkpoint.exists() and checkpoint.stat().st_mtime, 0.5
    )
    assert "from step 0" not in hpcosmo(*arguments).stderr
    assert_same_weights(tmp_path / "models/convnet.npz", clean / "models/convnet.npz")


def test_signal_to_one_rank_stops_training_and_ddp_resumes_it(clean, tmp_path):
    arguments = ["train", clean / "dataset.h5", "-o", tmp_path, *TRAINING]
    with running(*arguments, log=tmp_path / "log", ranks=2) as job:
        wait_until((tmp_path / "checkpoints/convnet.pt").exists)
        ranks_of(job)[1].send_signal(signal.SIGUSR1)
        assert job.wait(60) == 75
    assert "from step 0" not in hpcosmo(*arguments, *settings("runtime.gradients=ddp")).stderr
    assert_same_weights(tmp_path / "models/convnet.npz", clean / "models/convnet.npz")


def test_a_disk_that_fills_up(tiny_config, clean, tmp_path):
    disk, path = tmp_path / "disk", tmp_path / "disk/dataset.h5"
    disk.mkdir()
    simulate = ["mpiexec", "-n", 2, BIN / "hpcosmo", "simulate", tiny_config, "-o", path, *SUITE]
    script = f"""
        mount -t tmpfs -o size=10m small disk
        {shlex.join(map(str, simulate))} &
        until [ -e disk/dataset.h5 ]; do sleep 0.02; done
        head -c 8M /dev/zero >disk/filler
        wait $! && exit 1
        rm disk/filler
        {shlex.join(map(str, simulate))} && cp disk/dataset.h5 .
    """
    stderr = launch(["unshare", "--mount", "bash", "-c", script], cwd=tmp_path).stderr
    assert "free some space and run the same command again" in stderr
    assert_same_dataset(tmp_path / "dataset.h5", clean / "dataset.h5")
