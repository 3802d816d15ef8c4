"""Kills, signals and a full disk, with Horovod and the mpio driver."""

import random
import re
import shlex
import shutil
import signal
import time
from contextlib import suppress

import psutil
import pytest

from tests.support import (
    BIN,
    assert_same_dataset,
    assert_same_weights,
    cubes_done,
    hpcosmo,
    launch,
    running,
    settings,
    wait_for_ranks,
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


def kill_ten_times(arguments, folder, progress, window, verify):
    """SIGKILL a random rank of 1 to 3: at some moment of start-up, or just after some progress.

    A run that finishes first is verified, and another begun. Gives all the runs' logs.
    """
    rng, kills, logs, log = random.Random(0), 0, "", folder.with_name("log")
    while kills < 10:
        before, ranks, early = progress(), rng.randint(1, 3), kills % 3 == 0
        with running(*arguments, log=log, ranks=ranks) as job:
            victim = rng.choice(wait_for_ranks(job, ranks))
            wait_until(
                lambda seen=before, now=early: now or progress() != seen or job.poll() is not None
            )
            time.sleep(rng.uniform(0, 1.5 if early else window))
            with suppress(psutil.NoSuchProcess):
                victim.kill()
            status = job.wait(60)
        logs += log.read_text()
        assert "hpcosmo: error" not in logs
        kills += status != 0
        if status == 0:
            verify()
            shutil.rmtree(folder)
    logs += hpcosmo(*arguments, ranks=2).stderr
    verify()
    assert not list(folder.rglob(".draft*"))
    return logs


def test_simulate_survives_ten_kills(tiny_config, clean, tmp_path):
    path = tmp_path / "run/dataset.h5"
    logs = kill_ten_times(
        ["simulate", tiny_config, "-o", path, *SUITE],
        path.parent,
        progress=lambda: cubes_done(path),
        window=0.1,
        verify=lambda: assert_same_dataset(path, clean / "dataset.h5"),
    )
    assert min(map(int, re.findall(r"simulate dataset: \d+/(\d+)", logs))) < 400


def test_train_survives_ten_kills(clean, tmp_path):
    folder, model = tmp_path / "run", "models/convnet.npz"

    def last_saved():
        with suppress(FileNotFoundError):
            return (folder / "checkpoints/convnet.pt").stat().st_mtime
        return None

    logs = kill_ten_times(
        ["train", clean / "dataset.h5", "-o", folder, *TRAINING],
        folder,
        progress=last_saved,
        window=0.5,
        verify=lambda: assert_same_weights(folder / model, clean / model),
    )
    assert re.search("from step [1-9]", logs)


def test_signal_to_one_rank_stops_training_and_ddp_resumes_it(clean, tmp_path):
    arguments = ["train", clean / "dataset.h5", "-o", tmp_path, *TRAINING]
    with running(*arguments, log=tmp_path / "log", ranks=2) as job:
        wait_until((tmp_path / "checkpoints/convnet.pt").exists)
        wait_for_ranks(job, 2)[1].send_signal(signal.SIGUSR1)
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
