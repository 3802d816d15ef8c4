"""The Apptainer image, on two ranks through SLURM."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.slurm.daemons import Checkout, slurm_daemons

IMAGE, MPI = os.environ["HPCOSMO_TEST_IMAGE"], os.environ["HPCOSMO_TEST_IMAGE_MPI"]

DOCTOR = """
import json, hpcosmo.api.machine
from mpi4py import MPI

findings = hpcosmo.api.machine.doctor(comm=MPI.COMM_WORLD)
assert all(finding.passed for finding in findings), findings
mapped = {line.split()[-1] for line in open("/proc/self/maps")}
libraries = [name for name in mapped if "/libmpi.so" in name or "/libmpich.so" in name]
if MPI.COMM_WORLD.rank == 0:
    print(json.dumps({check: detail for check, _, detail in findings} | {"libraries": libraries}))
"""


@pytest.fixture(scope="module")
def slurm_conf():
    with slurm_daemons() as path:
        yield path


@pytest.fixture
def checkout(slurm_conf, tmp_path):
    return Checkout(
        tmp_path,
        SLURM_CONF=slurm_conf,
        HPCOSMO_IMAGE=IMAGE,
        HPCOSMO_CACHE=str(tmp_path / "empty cache"),
        APPTAINER_USERNS="1",
    )


def doctor(checkout, *options):
    plugin = checkout.run("apptainer", "exec", IMAGE, "hpcosmo", "doctor", "--srun-plugin")
    launcher = "srun", f"--mpi={plugin}", "--ntasks=2", "apptainer", "exec", *options, IMAGE
    found = json.loads(checkout.run(*launcher, "/opt/hpcosmo/bin/python", "-c", DOCTOR))
    assert "2 rank(s)" in found["MPI"]
    assert "h5py's mpio driver" in found["parallel HDF5"]
    assert "its allreduce is right" in found["Horovod"]
    return found


def test_doctor_in_the_image(checkout):
    assert doctor(checkout)["MPI"].startswith({"openmpi": "Open MPI", "mpich": "MPICH"}[MPI])


@pytest.mark.skipif(MPI != "mpich", reason="sites swap only MPICH")
def test_a_sites_mpi_replaces_the_images_in_every_library(checkout):
    """The mpich wheel of these tests' environment stands for the site's."""
    site = f"--bind={Path(sys.prefix, 'lib')}:/mnt", "--env=LD_LIBRARY_PATH=/mnt"
    # That build's own settings for ranks in separate user namespaces.
    settings = "--env=MPIR_CVAR_CH4_CMA_ENABLE=0,UCX_POSIX_USE_PROC_LINK=n"
    assert doctor(checkout, *site, settings)["libraries"] == ["/mnt/libmpi.so.12"]


def test_demo_in_the_image(checkout):
    jobs = checkout.run("jobs/submit.sh").split()[1::2]
    logs = [checkout.finish(job, seconds=900) for job in jobs]
    assert "training with horovod on 2 × cpu" in logs[1]
    scores = json.loads((checkout.folder / "runs/demo/metrics.json").read_text())["estimators"]
    errors = {name: scores[name]["sigma_8"]["mean_relative_error"] for name in scores}
    assert errors["convnet"] < errors["prior_mean"] / 2
    assert errors["likelihood"] < errors["prior_mean"]
