"""What stops a job before, or while, it runs."""

import json
import signal

import pytest

from tests.support import (
    cubes_done,
    hpcosmo,
    python,
    refusal,
    running,
    settings,
    wait_for_ranks,
    wait_until,
)


def test_second_job_is_refused_and_a_signal_stops_the_first(tiny_config, tmp_path):
    path = tmp_path / "dataset.h5"
    arguments = ["simulate", tiny_config, "-o", path, *settings("suite.simulations=5000")]
    with running(*arguments, log=tmp_path / "log", ranks=2) as job:
        wait_until(lambda: cubes_done(path))
        assert "another job" in refusal(*arguments)
        wait_for_ranks(job, 2)[1].send_signal(signal.SIGTERM)
        assert job.wait(60) == 75
    assert "the same command resumes" in (tmp_path / "log").read_text()
    assert 0 < cubes_done(path) < 5000


NO_FLOCK = """
import errno, fcntl, os, sys
from pathlib import Path

def flock(*_):
    raise OSError(errno.EOPNOTSUPP, "Operation not supported")

fcntl.flock = flock
from hpcosmo.cli.job import mpi_job
from hpcosmo.parallel.locking import exclusive

with mpi_job() as comm, exclusive(Path(sys.argv[1]), comm):
    if sys.argv[2] == "die":
        os._exit(9)
    print("held")
    with exclusive(Path(sys.argv[1]), comm):
        print("held twice")
"""


def test_locking_on_a_file_system_without_flock(tmp_path):
    python(NO_FLOCK, tmp_path / "dataset.h5", "die", status=9)
    result = python(NO_FLOCK, tmp_path / "dataset.h5", "live", status=2)
    assert (result.stdout, "another job" in result.stderr) == ("held\n", True)


@pytest.mark.parametrize(
    ("changes", "variables", "cause"),
    [
        (["suite.particles=8192"], {}, "GB of memory"),
        (["suite.particles=256"], {"SLURM_MEM_PER_NODE": "1000"}, "node that has 1.05 GB"),
        (["binning.grid=8192", "suite.simulations=10000"], {}, "on a disk with"),
        ([], {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4"}, "rank 0 of 1"),
    ],
)
def test_refused_before_writing(tiny_config, tmp_path, changes, variables, cause):
    arguments = ["simulate", tiny_config, "-o", tmp_path / "dataset.h5", *settings(*changes)]
    assert cause in refusal(*arguments, **variables)
    assert not list(tmp_path.glob("*.h5"))


def test_plan_of_the_papers_suite():
    in_a_batch_script = {"SLURM_NTASKS": "4", "SLURM_PROCID": "0"}
    stages = json.loads(hpcosmo("plan", "paper", "--json", **in_a_batch_script).stdout)
    assert stages["simulate"]["disk"] == 500 * 256**3 * 4
    assert 10e9 < stages["simulate"]["memory_per_rank"] < 14e9


def test_doctor_reports_a_fault_and_checks_the_rest(tmp_path):
    (tmp_path / "file").touch()
    report = hpcosmo("doctor", "--folder", tmp_path / "file", ranks=2, status=1).stdout.splitlines()
    verdicts = [line[:7].strip() for line in report if line.startswith(("ok ", "FAILED "))]
    assert verdicts == ["ok"] * 4 + ["FAILED"] + ["ok"] * 2
