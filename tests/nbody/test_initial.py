import numpy as np
import pytest

from hpcosmo.mesh.fourier import Grid
from hpcosmo.nbody.initial import linear_density, lpt_displacements


def power_law(k):
    return 50 / k


def measured_over_input(grid, box_size):
    n = np.fft.fftfreq(grid.size, 1 / grid.size)
    squares = n[:, None, None] ** 2 + n[:, None] ** 2 + n[: grid.size // 2 + 1] ** 2
    k = 2 * np.pi / box_size * np.sqrt(squares.ravel()[1:])
    return np.abs(grid.modes.ravel()[1:]) ** 2 * box_size**3 / power_law(k)


def test_modes_are_gaussian_with_the_input_spectrum():
    ratio = measured_over_input(linear_density(power_law, 300, 48, [1]), 300)
    assert (ratio.mean(), ratio.std()) == pytest.approx((1, 1), abs=0.02)


def test_fixed_amplitude_and_inverted_phases():
    fixed = linear_density(power_law, 300, 12, [1], fixed_amplitude=True)
    np.testing.assert_allclose(measured_over_input(fixed, 300), 1, rtol=1e-5)
    inverted = linear_density(power_law, 300, 12, [1], fixed_amplitude=True, invert_phases=True)
    np.testing.assert_array_equal(inverted.modes, -fixed.modes)


@pytest.mark.parametrize(("first", "second"), [((1, 0, 0), (0, 2, 0)), ((1, 2, 0), (-1, 1, 3))])
def test_displacements_of_two_waves(first, second):
    size, box_size = 20, 50.0
    q = np.indices((size,) * 3).reshape(3, -1).T * box_size / size
    a, b = 2 * np.pi / box_size * np.array([first, second])
    density = Grid(size)
    density.real[:] = (np.cos(q @ a) + np.cos(q @ b)).reshape((size,) * 3) / size**3
    density.forward()

    def gradient_of_inverse_laplacian(k):  # of cos(k·q)
        return np.outer(np.sin(q @ k), k / (k @ k))

    # The second-order source is sin²θ cos(a·q) cos(b·q), with θ the angle between the waves.
    coupling = (1 - (a @ b) ** 2 / (a @ a) / (b @ b)) / 2
    expected = [
        -gradient_of_inverse_laplacian(a) - gradient_of_inverse_laplacian(b),
        coupling * (gradient_of_inverse_laplacian(a + b) + gradient_of_inverse_laplacian(a - b)),
    ]
    np.testing.assert_allclose(lpt_displacements(density, box_size), expected, atol=2e-5)
