"""Snapshots from JaxPM at the `workstation` preset's size, for scoring models on another code.

    python benchmarks/jaxpm_cubes.py FOLDER [COUNT [SEED]]

Only the cosmologies and their linear spectra are hpcosmo's. JaxPM draws the initial field, and
gives the 2LPT start, the forces and the growth factors of the FastPM steps.
"""

import sys
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import jax_cosmo
import numpy as np
from jaxpm.distributed import uniform_particles
from jaxpm.growth import growth_factor, growth_rate
from jaxpm.pm import linear_field, lpt, pm_forces

from hpcosmo.cosmology.draws import Draw, SharedSpectra
from hpcosmo.cosmology.prior import Prior
from hpcosmo.cosmology.spectra import FixedParameters, SpectrumTable
from hpcosmo.nbody.simulation import Universe
from hpcosmo.snapshots import gadget_hdf5

BOX_SIZE, SHAPE = 128.0, (128,) * 3
TIMES = np.linspace(0.1, 1, 21)
K = np.geomspace(1e-3, 20, 2000)


@jax.jit
def start(omega_c: float, omega_b: float, power: jax.Array, key: jax.Array) -> tuple:
    """Positions and momenta in cells, and each step's kick and drift factors."""
    cosmology = jax_cosmo.Planck15(Omega_c=omega_c, Omega_b=omega_b)
    field = linear_field(SHAPE, (BOX_SIZE,) * 3, lambda k: jnp.interp(k, K, power, 0), key)
    lattice = uniform_particles(SHAPE)
    displacements, momenta, _ = lpt(cosmology, field, lattice, TIMES[0], order=2)
    a = jnp.array([TIMES[0], *map(np.mean, pairwise(TIMES))])
    rate = jnp.sqrt(jax_cosmo.background.Esqr(cosmology, a)) * growth_rate(cosmology, a)
    momentum, growth = a**2 * rate * growth_factor(cosmology, a), growth_factor(cosmology, TIMES)
    kicks, drifts = jnp.diff(momentum) / growth[:-1], jnp.diff(growth) / momentum[1:]
    return lattice + displacements, momenta, kicks, drifts


@jax.jit
def step(cells: jax.Array, momenta: jax.Array, kick: float, drift: float) -> tuple:
    momenta += kick * pm_forces(cells, mesh_shape=SHAPE)
    return cells + drift * momenta, momenta


def simulate(draw: Draw, table: SpectrumTable, key: jax.Array) -> Universe:
    """The velocities are half a step behind."""
    omega_m, omega_b = draw.cosmology.omega_m, draw.cosmology.omega_b
    power = table.power(K, omega_m, draw.cosmology.sigma_8)
    cells, momenta, kicks, drifts = start(omega_m - omega_b, omega_b, power, key)
    for kick, drift in zip(kicks, drifts, strict=True):
        cells, momenta = step(cells, momenta, kick, drift)
    positions, velocities = (
        np.reshape(np.array(array), (-1, 3)) * BOX_SIZE / SHAPE[0] for array in (cells, momenta)
    )
    return Universe(positions % BOX_SIZE, 100 * velocities, draw.cosmology, BOX_SIZE, 0.0)


def main(folder: Path, count: int = 30, seed: int = 2027) -> None:
    table = SharedSpectra(FixedParameters(), (0.25, 0.35), 0.0).table()
    for number, draw in enumerate(Prior().draw(count, [seed])):
        if not (path := folder / f"snapshot_{number:04d}.hdf5").exists():
            key = jax.random.fold_in(jax.random.key(seed), number)
            gadget_hdf5.write(path, simulate(draw.solved(table), table, key), {})
            print(path, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
