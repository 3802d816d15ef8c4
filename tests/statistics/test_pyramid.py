import numpy as np
import pytest

from hpcosmo import paint
from hpcosmo.statistics.pyramid import names_of, summarise_levels


def test_a_level_is_the_same_from_a_finer_grid_and_under_symmetries():
    rng = np.random.default_rng(0)
    positions = rng.uniform(0, 64, (300, 1, 3)) + rng.normal(0, 3, (300, 200, 3))

    def summaries(points, cells, first):
        grid = paint(points.reshape(-1, 3), 64, cells, "pcs")
        return summarise_levels(grid / grid.mean(), first)

    fine, coarse = summaries(positions, 64, 0), summaries(-positions[..., ::-1], 32, 1)
    assert list(coarse) == names_of(1) + names_of(2)
    assert coarse == pytest.approx({name: fine[name] for name in coarse}, abs=2e-4)


def test_a_faint_wave_has_its_linear_power():
    """At the centre of band 4, where (1, 2, 1)/4 passes cos²(k/2)."""
    k = np.pi / 4
    density = np.ones((32, 32, 32), np.float32) + 0.01 * np.cos(k * np.arange(32), dtype=np.float32)
    found = summarise_levels(density)
    variance = (0.01 * np.cos(k / 2) ** 2) ** 2 / 2
    for field, slope in {"log": 1 / 1.1, "voids": 1 / 1.3**2, "root": 1 / 2}.items():
        expected = np.log(slope**2 * variance)
        assert found[f"level_0_power_{field}_4"] == pytest.approx(expected, abs=2e-3)
