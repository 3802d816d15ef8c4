"""Small perturbations grow as they should, wherever the lattice sits against the mesh."""

from dataclasses import replace

import numpy as np
import pytest

import hpcosmo
from hpcosmo.nbody.green import force_in_two_parts

SIZE = 24


def over_linear(cosmology, spacing, **options):
    """P / linear theory at z = 0 in each shell up to half of Nyquist, for a faint fixed field."""
    faint, box_size = replace(cosmology, sigma_8=0.02 * spacing**0.5), spacing * SIZE
    universe = hpcosmo.simulate(faint, box_size, SIZE, fixed_amplitude=True, **options)
    # The displacements' divergence is the linear density, with no error from a mesh.
    offset = np.array(options.get("lattice_offset", [0.5] * 3)) * box_size / options.get("mesh", 48)
    lattice = np.indices((SIZE,) * 3).reshape(3, -1).T * spacing + offset
    psi = (universe.positions - lattice + box_size / 2) % box_size - box_size / 2
    n = np.array(np.meshgrid(*[np.fft.fftfreq(SIZE, 1 / SIZE)] * 3, indexing="ij"))
    modes = np.fft.fftn(psi.T.reshape(3, SIZE, SIZE, SIZE), axes=(1, 2, 3), norm="forward")
    power = box_size**3 * np.abs((2 * np.pi / box_size * n * modes).sum(axis=0)).ravel() ** 2
    lengths = np.linalg.norm(n, axis=0).ravel()
    ratio = power[1:] / faint.linear_power(2 * np.pi / box_size * lengths[1:])
    return in_shells(ratio, lengths[1:])


def in_shells(values, lengths):
    shell = np.ceil(lengths).astype(int)
    return (np.bincount(shell, values)[1:] / np.bincount(shell)[1:])[: SIZE // 4]


def lattice_over_fluid(expansion):
    """The same by particle linear theory (Marcos et al. 2006), for Ωm = 1 and Zel'dovich modes."""
    cube = lambda reach: np.indices((2 * reach + 1,) * 3).reshape(3, -1).T - reach  # noqa: E731
    n = cube(SIZE // 4)
    n = n[(n.any(axis=1)) & (np.linalg.norm(n, axis=1) <= SIZE // 4)]

    def summed_over_images(k):
        """Σ q̂ q̂ over the reciprocal lattice, for Gaussian masses too narrow to overlap."""
        q = k[..., None, :] + 2 * np.pi * cube(5)
        squares = (q**2).sum(axis=-1)
        weights = np.exp(-(0.15**2) * squares / 2) / np.maximum(squares, 1e-9)
        return np.einsum("...a,...ai,...aj->...ij", weights, q, q)

    k = 2 * np.pi / SIZE * n
    strengths, directions = np.linalg.eigh(summed_over_images(k) - summed_over_images(np.zeros(3)))
    root = np.sqrt(1 + 24 * strengths + 0j)
    rising, falling = (root - 1) / 4, (-root - 1) / 4  # powers of a
    growth = ((1 - falling) * expansion**rising + (rising - 1) * expansion**falling) / (root / 2)
    lengths = np.linalg.norm(n, axis=1)
    shares = np.einsum("mi,mij->mj", n / lengths[:, None], directions) ** 2
    return in_shells(((shares * growth.real).sum(axis=1) / expansion) ** 2, lengths)


@pytest.mark.parametrize("spacing", [1, 2, 4, 8])
@pytest.mark.parametrize("offset", [(0.5, 0.5, 0.5), (0.0, 0.0, 0.0), (3.1, 0.7, 0.25)])
def test_cola_grows_as_a_fluid(cosmology, spacing, offset):
    np.testing.assert_allclose(over_linear(cosmology, spacing, lattice_offset=offset), 1, atol=0.02)


@pytest.mark.parametrize("mesh", [72, 96])
def test_so_it_does_on_finer_meshes(cosmology, mesh):
    np.testing.assert_allclose(over_linear(cosmology, 4, mesh=mesh), 1, atol=0.02)


def test_version_1_is_the_solver_that_suites_began_with(cosmology):
    assert over_linear(cosmology, 4, solver_version=1)[-1] == pytest.approx(0.91, abs=0.01)


@pytest.mark.parametrize("spacing", [0.25, 1, 2, 8])
@pytest.mark.parametrize("offset", [(0.5, 0.5, 0.5), (0.0, 0.0, 0.0)])
def test_p3m_grows_as_a_lattice_of_point_masses(cosmology, spacing, offset):
    matter_alone = replace(cosmology, omega_m=1.0)
    found = over_linear(matter_alone, spacing, solver="p3m", lattice_offset=offset)
    np.testing.assert_allclose(found, lattice_over_fluid(expansion=20), atol=0.02)


def test_no_mesh_gives_a_mode_more_force_than_its_longest_has():
    for mesh in range(8, 104, 2):
        for part in force_in_two_parts(mesh, mesh // 4 * 2, sharpening=1):
            assert np.abs(part).max() < 2 * (mesh / (2 * np.pi)) ** 2 + 2, mesh
