"""Running commands and MPI jobs from tests."""

import os
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
import psutil

BIN = Path(sys.executable).parent
MPIEXEC = shutil.which("mpiexec", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")

# MPI's start-up adds variables that would mislead the launchers of child jobs.
_CLEAN_ENVIRONMENT = dict(os.environ)

# As root, with more ranks than cores.
_OPEN_MPI_ON_LOOPBACK = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}

TINY = """
[suite]
simulations = 11
box_size = 128.0
particles = 16
steps = 3
covariance_runs = 6

[binning]
grid = 16

[convnet]
sub_cube = 8
epochs = 4
batch_size = 7
width = 4
"""


def command_line(arguments, ranks):
    launcher = [] if ranks == 1 else [MPIEXEC, "-n", str(ranks)]
    return [*launcher, *map(str, arguments)]


def environment(**changes):
    return _CLEAN_ENVIRONMENT | _OPEN_MPI_ON_LOOPBACK | {"OMP_NUM_THREADS": ""} | changes


def launch(arguments, ranks=1, status=0, timeout=240, cwd=None, **variables):
    result = subprocess.run(
        command_line(arguments, ranks),
        capture_output=True,
        text=True,
        timeout=timeout,
        cwd=cwd,
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
    )
    assert status is None or result.returncode == status, result.stdout + result.stderr
    return result


@contextmanager
def running(*arguments, log, ranks=1):
    """An hpcosmo command in the background, with its stderr in the file `log`."""
    with log.open("w") as stderr:
        command = command_line([BIN / "hpcosmo", *arguments], ranks)
        job = psutil.Popen(command, stderr=stderr, stdin=subprocess.DEVNULL, env=environment())
    try:
        yield job
    finally:
        with suppress(psutil.NoSuchProcess):
            for process in [*job.children(recursive=True), job]:
                process.kill()
        job.wait()


def wait_for_ranks(job, count):
    def ranks():
        return [child for child in job.children(recursive=True) if child.name() == "hpcosmo"]

    return [job] if count == 1 else wait_until(lambda: len(found := ranks()) == count and found)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def cubes_done(path):
    if not path.exists():
        return 0
    with h5py.File(path, locking=False) as file:
        return int(file["done"][:].sum())


def settings(*assignments):
    return [f"--set={assignment}" for assignment in assignments]


def hpcosmo(*arguments, **options):
    return launch([BIN / "hpcosmo", *arguments], **options)


def refusal(*arguments, **options):
    """The one error message of a command that must end with status 2."""
    stderr = hpcosmo(*arguments, status=2, **options).stderr
    assert "Traceback" not in stderr
    (message,) = [line for line in stderr.splitlines() if "hpcosmo: error" in line]
    return message


def python(script, *arguments, **options):
    return launch([sys.executable, "-c", textwrap.dedent(script), *arguments], **options)


def arrays_in(path):
    found = {}
    with h5py.File(path, locking=False) as file:
        file.visititems(
            lambda name, item: found.update({name: item[()]} if hasattr(item, "shape") else {})
        )
    return found


def assert_same_dataset(path, reference):
    found, expected = arrays_in(path), arrays_in(reference)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(found[name], expected[name], err_msg=name)


def assert_same_weights(path, reference, tolerance=2e-4):
    with np.load(path) as found, np.load(reference) as expected:
        for name in set(expected) - {"header"}:
            if expected[name].dtype.kind == "U":
                np.testing.assert_array_equal(found[name], expected[name], err_msg=name)
            else:
                np.testing.assert_allclose(found[name], expected[name], 0, tolerance, err_msg=name)
