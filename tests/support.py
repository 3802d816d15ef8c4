"""Running commands and MPI jobs from tests."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import h5py
import numpy as np

BIN = Path(sys.executable).parent
MPIEXEC = shutil.which("mpiexec", path=f"{BIN}{os.pathsep}{os.environ['PATH']}")

# MPI's start-up adds variables that would mislead the launchers of child jobs.
_CLEAN_ENVIRONMENT = dict(os.environ)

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
    return _CLEAN_ENVIRONMENT | {"OMP_NUM_THREADS": ""} | changes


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


def assert_same_dataset(path, reference, tolerance=0.0):
    found, expected = arrays_in(path), arrays_in(reference)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], tolerance, tolerance, err_msg=name)


def assert_same_weights(path, reference, tolerance=2e-4):
    with np.load(path) as found, np.load(reference) as expected:
        for name in set(expected) - {"header"}:
            np.testing.assert_allclose(found[name], expected[name], 0, tolerance, err_msg=name)
