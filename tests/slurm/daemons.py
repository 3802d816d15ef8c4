"""A real one-node SLURM, and a copy of the checkout's jobs under a path with spaces."""

import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import launch, wait_until

CHECKOUT = Path(__file__).parents[2]


@contextmanager
def slurm_daemons():
    # munged wants a folder that everyone can reach, which pytest's are not.
    with tempfile.TemporaryDirectory() as folder:
        try:
            launch([CHECKOUT / "tests/slurm/slurm_up.sh", folder])
            yield f"{folder}/slurm.conf"
        finally:
            launch(["scancel", "--partition=debug"], status=None, SLURM_CONF=f"{folder}/slurm.conf")
            launch([CHECKOUT / "tests/slurm/slurm_down.sh", folder])


class Checkout:
    def __init__(self, folder, **variables):
        self.folder, self.variables = folder / "my checkout", variables
        shutil.copytree(CHECKOUT / "jobs", self.folder / "jobs")

    def run(self, *command, **options):
        return launch(command, cwd=self.folder, **self.variables | options).stdout.strip()

    def submit(self, *arguments):
        return self.run("sbatch", "--parsable", *arguments)

    def field(self, job, name):
        return self.run("scontrol", "show", "job", job).split(f" {name}=")[1].split()[0]

    def log(self, job):
        return "".join(path.read_text() for path in self.folder.glob(f"*-{job}.out"))

    def finish(self, job, expected="COMPLETED", seconds=240):
        wait_until(lambda: not self.run("squeue", "--noheader", f"--jobs={job}"), seconds)
        assert self.field(job, "JobState") == expected, self.log(job)
        return self.log(job)
