import json

import pytest

from hpcosmo.compute.threads import usable_cores
from tests.support import python

SHARE = """
import json, sys, time
from hpcosmo.cli.job import mpi_job
from hpcosmo.parallel.sharing import map_over_ranks

with mpi_job() as comm:
    def work(seconds):
        time.sleep(seconds)
        return comm.rank
    print(map_over_ranks(comm, json.loads(sys.argv[1]), work, "work"))
"""

FAIL = """
import sys
from hpcosmo import UserError
from hpcosmo.cli.job import mpi_job

with mpi_job() as comm:
    if str(comm.rank) in sys.argv[1]:
        raise {"user": UserError, "bug": ZeroDivisionError}[sys.argv[2]]("the very cause")
    comm.Barrier()
"""


@pytest.mark.parametrize("slow_rank", [0, 1])
def test_free_ranks_take_over_from_a_slow_one(slow_rank):
    costs = [0.0] * 12
    costs[slow_rank] = 1.5
    owners = json.loads(python(SHARE, costs, ranks=3).stdout)
    assert len(owners) == 12
    assert owners.count(slow_rank) == 1


@pytest.mark.parametrize("count", [0, 2])
def test_more_ranks_than_items(count):
    assert json.loads(python(SHARE, [0] * count, ranks=3).stdout) == list(range(count))


@pytest.mark.parametrize(
    ("failing", "kind", "status"), [("1", "user", 2), ("012", "user", 2), ("2", "bug", 1)]
)
def test_a_failure_ends_the_job_with_one_message(failing, kind, status):
    stderr = python(FAIL, failing, kind, ranks=3, status=status, timeout=60).stderr
    assert stderr.count(": the very cause") == 1
    assert ("Traceback" in stderr) == (kind == "bug")


THREADS = """
import os, sys
if sys.argv[1:]:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from hpcosmo.cli.job import mpi_job
from hpcosmo.compute.threads import thread_count

with mpi_job() as comm:
    import torch
    print(comm.gather([thread_count(), torch.get_num_threads()]))
"""


def test_ranks_divide_the_cores():
    share = max(1, usable_cores() // 2)
    assert json.loads(python(THREADS, ranks=2).stdout) == [[share, share]] * 2


def test_a_pinned_rank_uses_only_its_core():
    assert json.loads(python(THREADS, "pinned").stdout) == [[1, 1]]
