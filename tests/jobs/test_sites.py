"""What the Cray sites' files load and launch, with stand-ins for `module` and `srun`."""

from pathlib import Path

import pytest

from tests.support import launch

JOBS = Path(__file__).parents[2] / "jobs"

STAND_INS = """
module() {
    echo "module $*"
    [[ $* != *cray-mpich-abi* ]] || export CRAY_LD_LIBRARY_PATH=/cray/lib-abi-mpich
}
srun() { echo "srun $*"; env; }
source "$HPCOSMO_JOBS/evaluate.slurm"
"""


@pytest.fixture
def job(tmp_path):
    def run(site, **variables):
        """The modules that it loads, srun's arguments, and the ranks' environment."""
        variables |= {"SCRATCH": str(tmp_path), "TMPDIR": str(tmp_path), "SLURM_JOB_ID": "7"}
        variables = {"HPCOSMO_CACHE": str(tmp_path / "cache"), "LD_LIBRARY_PATH": ""} | variables
        lines = launch(
            ["bash", "-c", STAND_INS],
            cwd=tmp_path,
            HPCOSMO_JOBS=str(JOBS),
            HPCOSMO_SITE=site,
            **variables,
        ).stdout.splitlines()
        modules = [
            name for line in lines if line.startswith("module ") for name in line.split()[2:]
        ]
        (srun,) = [line for line in lines if line.startswith("srun ")]
        return modules, srun, dict(line.split("=", 1) for line in lines if "=" in line)

    return run


@pytest.mark.parametrize("site", ["frontier", "perlmutter"])
def test_without_an_image_mpi4py_finds_cray_mpich(job, site):
    modules, srun, environment = job(site, HPCOSMO_ENV="/venv")
    assert modules == ["cray-mpich-abi"]
    assert environment["LD_LIBRARY_PATH"] == "/cray/lib-abi-mpich"
    assert "--mpi" not in srun
    assert srun.endswith("/venv/bin/hpcosmo report runs/demo")


def test_frontier_with_an_image(job, tmp_path):
    modules, srun, environment = job("frontier", HPCOSMO_IMAGE="x.sif")
    assert modules[1:] == ["olcf-container-tools", "apptainer-enable-mpi", "apptainer-enable-gpu"]
    assert "--gpu-bind=closest apptainer exec --rocm x.sif hpcosmo report" in srun
    assert environment["NCCL_SOCKET_IFNAME"] == "hsn0"
    for name in ("MIOPEN_USER_DB_PATH", "MIOPEN_CUSTOM_CACHE_DIR"):
        assert Path(environment[name]).samefile(tmp_path / "miopen-7")


def test_perlmutter_with_an_image(job):
    _, srun, _ = job("perlmutter", HPCOSMO_IMAGE="me/hpcosmo")
    assert srun == (
        "srun --wait=15 shifter --module=gpu,mpich --image=me/hpcosmo hpcosmo report runs/demo"
    )


def test_an_image_runs_where_no_cache_can_be_made(job, tmp_path):
    (tmp_path / "a file").touch()
    cache = str(tmp_path / "a file/cache")
    _, _, environment = job("frontier", HPCOSMO_IMAGE="x.sif", HPCOSMO_CACHE=cache)
    assert f"{tmp_path}/runs/demo" in environment["APPTAINER_BIND"]
    assert cache not in environment["APPTAINER_BIND"]
