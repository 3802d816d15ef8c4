"""The GPU's kernels against the host's: in numba's simulator, and on a GPU if there is one."""

import json

import numpy as np
import pytest
import torch

import hpcosmo as api
from hpcosmo.estimators.estimator import Workload
from hpcosmo.pipeline.config import load_config
from hpcosmo.pipeline.cost import training_cost
from hpcosmo.pipeline.device import require_room, require_room_to_train
from tests.support import hpcosmo, python, refusal, settings

pytest.importorskip("numba_cuda")

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
DEVICES = ["simulator", pytest.param("gpu", marks=[pytest.mark.gpu, NO_GPU])]
SMALL = "suite.particles=6", "suite.simulations=2", "suite.covariance_runs=0", "binning.grid=4"


def variables(where):
    return {"NUMBA_ENABLE_CUDASIM": str(int(where == "simulator"))}


KERNELS = """
import json, sys
import numpy as np, torch
from hpcosmo.statistics.spectrum import particle_spectrum
from hpcosmo.compute.gpu import Gpu
from hpcosmo.compute.devices import HOST
from hpcosmo.pipeline.gpu_check import differences

real = sys.argv[1] == "gpu"
gpu = Gpu(torch.device("cuda:0" if real else "cpu"))
found = differences(gpu, particles=48 if real else 8)
rng = np.random.default_rng(0)
chunk = rng.uniform(-3, 12, (1100, 3)), rng.random(1100)
for scheme, mesh in ("ngp", 5), ("cic", 9), ("pcs", 6):
    ours, hosts = (
        particle_spectrum([chunk], 1100, 10.0, mesh, scheme, device=one) for one in (gpu, HOST)
    )
    found[scheme] = np.abs(ours.power / hosts.power - 1).max()
print(json.dumps(found))
"""


@pytest.mark.parametrize("where", DEVICES)
def test_kernels_agree_with_the_hosts(where):
    found = json.loads(python(KERNELS, where, **variables(where)).stdout)
    assert len(found) == 8
    assert max(found.values()) < 2e-4, found


@pytest.mark.parametrize("where", DEVICES)
def test_a_suite_is_the_same_on_the_gpu(where, tiny_config, tmp_path):
    changes = settings(*SMALL, "suite.redshifts=[0, 1]", "suite.fixed_amplitude=true")
    paths = [tmp_path / f"{device}.h5" for device in ("auto", "cpu")]
    for path in paths:
        arguments = "simulate", tiny_config, "-o", path, "--device", path.stem, *changes
        log = hpcosmo(*arguments, "--snapshots", tmp_path / path.stem, **variables(where)).stderr
        assert ("GPU's kernels agree" in log) == (path.stem == "auto")
    ours, hosts = map(api.open_dataset, paths)
    np.testing.assert_allclose(ours.density, hosts.density, rtol=1e-3)
    np.testing.assert_allclose(ours.power, hosts.power, rtol=1e-3)


BROKEN = """
import hpcosmo.mesh.gpu
from hpcosmo.cli import main

hpcosmo.mesh.gpu.node_weights = lambda order, t: (1.0, 0.0, 0.0, 0.0)
main()
"""


def test_a_gpu_that_computes_wrongly_is_not_used(tiny_config, tmp_path):
    arguments = "simulate", tiny_config, "-o", tmp_path / "d.h5", *settings(*SMALL)
    log = python(BROKEN, *arguments, **variables("simulator")).stderr
    assert "on the CPU, as the GPU cannot be used: its positions" in log


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu(tiny_config, tmp_path):
    assert "no GPU" in refusal("simulate", tiny_config, "-o", tmp_path / "d.h5", "--device=cuda")


COMPILE = """
from types import SimpleNamespace
import numba.cuda.dispatcher
from numba import complex64, complex128, cuda, float32, float64, int64, types
from hpcosmo.mesh import gpu as mesh
from hpcosmo.nbody import gpu as nbody
from hpcosmo.statistics import gpu as statistics
from hpcosmo.compute.gpu import teach_floor

teach_floor()
numba.cuda.dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
line, plane, cube, modes = float32[::1], float32[:, ::1], float32[:, :, ::1], complex64[:, :, ::1]
sums, tables = float64[:, :, ::1], (int64[::1], complex128[::1], float64[::1])
for kernel, *signature in [
    (mesh.add_particles, cube, plane, line, types.UniTuple(int64, 2), float32, float32),
    (mesh.add_particles, sums, plane, line, types.UniTuple(int64, 3), float32, float32),
    (mesh.filter_modes, modes, cube, float32),
    (statistics.sum_rows, sums, modes, modes, *tables),
    (nbody.add_lpt, line, float64, plane, float64, float64, float32),
    (nbody.kick_and_drift, line, line, plane, cube, float32, types.UniTuple(float32, 6)),
]:
    code = cuda.compile_ptx(kernel, tuple(signature), cc=(9, 0), device=False, abi="numba")[0]
    print(kernel.__name__, ".entry" in code)
"""


def test_kernels_compile_for_an_h100():
    assert python(COMPILE, **variables("gpu")).stdout.split()[1::2] == ["True"] * 6


def test_a_job_too_large_for_the_gpu_is_told_what_fits():
    paper = load_config("paper")
    require_room(paper, 70e9)
    with pytest.raises(
        api.UserError, match=r"has 14.00 GB.* (\d+)³ particles would fit"
    ) as refused:
        require_room(paper, 14e9)
    fitting = str(refused.value).split("; ")[1].split("³")[0]
    require_room(load_config("paper", [f"suite.particles={fitting}"]), 14e9)
    redshift = load_config("paper-redshift")
    with pytest.raises(api.UserError, match="features would fit for double_basis"):
        work = Workload(redshift.binning.in_box(128), 100, 1)
        require_room_to_train("double_basis", training_cost(redshift, "double_basis", work), 2e9)
