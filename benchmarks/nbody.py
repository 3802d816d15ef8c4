"""One N-body step from a z = 0 state, beside JaxPM and beside the step's own two FFTs."""

import jax
import numpy as np
import pyfftw
from harness import race, report, snapshot_path
from jaxpm.pm import pm_forces

import hpcosmo
from hpcosmo.mesh.fourier import Grid
from hpcosmo.nbody.cola import Particles, Step
from hpcosmo.parallel.threads import thread_count

LARGEST_MESH = 512  # for JaxPM's memory


def same_forces(results: dict[str, np.ndarray]) -> None:
    # The codes filter the force differently near the mesh scale.
    ours, theirs = results["hpcosmo"].ravel(), np.ravel(results["JaxPM"])
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99
    assert abs(ours @ theirs / (theirs @ theirs) - 1) < 0.1


def bare_transforms(mesh: int) -> dict:
    """A forward and a backward transform, by this project's route and by FFTW's measured plans."""
    grid = Grid(mesh)
    modes = pyfftw.zeros_aligned((mesh, mesh, mesh // 2 + 1), np.complex64)
    real = modes.view(np.float32)[:, :, :mesh]
    options = {"axes": (0, 1, 2), "threads": thread_count(), "planning_timelimit": 5}
    plans = (
        pyfftw.FFTW(real, modes, **options),
        pyfftw.FFTW(modes, real, direction="FFTW_BACKWARD", **options),
    )
    modes[:] = 0
    return {
        "by planes": lambda: (grid.forward_planes(), grid.backward(grid.sheet)),
        "measured": lambda: [plan.execute() for plan in plans],
    }


def compare(size: int, mesh: int) -> None:
    positions = hpcosmo.open_snapshot(snapshot_path(size)).positions
    particles = Particles(np.zeros((2, size**3, 3), np.float32), float(size), mesh)
    particles.positions[:] = positions
    cells, velocities = jax.numpy.array(positions * (mesh / size)), jax.numpy.zeros(positions.shape)

    def ours() -> np.ndarray:
        particles.take(Step(1.0, (0.0, 0.0), 0.0, (0.0, 0.0)))
        return particles.momenta

    @jax.jit
    def jax_step(cells: jax.Array, velocities: jax.Array, drift: float) -> tuple:
        force = pm_forces(cells, mesh_shape=(mesh,) * 3)
        velocities += force * (mesh / size) ** 2  # from counts and cells to δ and Mpc/h
        return cells + drift * velocities, velocities

    def theirs() -> jax.Array:
        return jax.block_until_ready(jax_step(cells, velocities, 0.0))[1]

    transforms = bare_transforms(mesh)
    seconds = race({"hpcosmo": ours, "JaxPM": theirs, **transforms}, same_forces)
    floor = min(seconds.pop(name) for name in transforms)
    note = f"{seconds['hpcosmo'] / floor:.1f}x its bare FFTs"
    report("N-body step", f"{size}³ on {mesh}³", seconds, note)


def main(sizes: list[int]) -> None:
    for size in sizes:
        for mesh in (2 * size, size):
            if 2 * size <= LARGEST_MESH:
                compare(size, mesh)
