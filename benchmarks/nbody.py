"""One N-body step from a z = 0 state, beside JaxPM and beside the step's own two FFTs."""

from collections.abc import Callable

import jax
import numpy as np
import pyfftw
from harness import race, report, snapshot_path
from jaxpm.pm import pm_forces

import hpcosmo
from hpcosmo.compute.threads import thread_count
from hpcosmo.mesh.fourier import Grid
from hpcosmo.nbody.gravity import MeshPotential
from hpcosmo.nbody.green import whole_force
from hpcosmo.nbody.particles import Step, take_step

LARGEST = 256  # for JaxPM's memory


def same_forces(results: dict[str, np.ndarray]) -> None:
    """The codes filter the force differently near the mesh scale, so compare its coarse means."""
    quarter = len(results["JaxPM"]) // 4
    ours, theirs = (
        np.reshape(results[name], (4, quarter) * 3 + (3,)).mean(axis=(1, 3, 5), dtype=float)
        for name in ("hpcosmo", "JaxPM")
    )
    assert np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs)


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


def own_step(positions: np.ndarray, size: int, mesh: int) -> Callable[[], np.ndarray]:
    """A whole step that moves nothing, and whose first kick is the force."""
    potential = MeshPotential(float(size), whole_force(mesh, 1.0))
    own, momenta, psi = positions.copy(), np.zeros_like(positions), np.empty((2, size**3, 3), "f4")
    psi.fill(0)

    def step() -> np.ndarray:
        potential.solve(own)
        take_step(Step(1.0, 0.0), own, momenta, potential, psi)
        return momenta

    return step


def jaxpm_step(positions: np.ndarray, size: int) -> Callable[[], jax.Array]:
    cells = jax.numpy.array(positions.reshape(size, size, size, 3))
    velocities = jax.numpy.zeros_like(cells)

    @jax.jit
    def step(cells: jax.Array, velocities: jax.Array, drift: float) -> tuple:
        velocities += pm_forces(cells, mesh_shape=(size,) * 3)
        return cells + drift * velocities, velocities

    return lambda: jax.block_until_ready(step(cells, velocities, 0.0))[1]


def main(sizes: list[int]) -> None:
    for size in (size for size in sizes if size <= LARGEST):
        positions = hpcosmo.open_snapshot(snapshot_path(size)).positions
        # JaxPM takes only a mesh that equals the particles; hpcosmo's default is twice that.
        contenders = {
            "hpcosmo": own_step(positions, size, size),
            "JaxPM": jaxpm_step(positions, size),
        }
        report("N-body step", f"{size}³ on {size}³", race(contenders, same_forces))
        for mesh in (size, 2 * size):
            contenders = {"hpcosmo": own_step(positions, size, mesh), **bare_transforms(mesh)}
            seconds = race(contenders, lambda _: None)
            step = seconds.pop("hpcosmo")
            times = f"{step:.3g} | bare FFTs {min(seconds.values()):.3g}"
            note = f"{step / min(seconds.values()):.1f}x as long"
            print(f"| N-body step | {size}³ on {mesh}³ | {times} | | {note} |", flush=True)
