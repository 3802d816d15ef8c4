"""The double-basis estimator's two costs at the paper's size: projecting, and summing ZᵀZ."""

import numpy as np
import torch
from harness import race, report, snapshot_path

import hpcosmo
from hpcosmo.dataset.geometry import Binning
from hpcosmo.dataset.projection import Projection
from hpcosmo.parallel.teams import ALONE
from hpcosmo.sets.cosine_basis import basis_indices
from hpcosmo.sets.normal_equations import NormalEquations
from hpcosmo.sets.random_features import RandomFeatures
from hpcosmo.sets.sizes import ROWS_PER_PASS
from hpcosmo.sets.streaming import add_rows

GEOMETRY = Binning(sets=8).in_box(128.0)
FUNCTIONS, FEATURES, SQUARE = GEOMETRY.coefficients_shape[1], 20_000, 3072


def plain_projection(positions: np.ndarray) -> np.ndarray:
    """Separable too: each axis's cosines, then one matrix product for each sub-cube."""
    corners, inside = np.divmod(positions / 16, 1)
    keys = np.ravel_multi_index(corners.T.astype(int), (8, 8, 8), mode="wrap")
    ends, k = np.bincount(keys, minlength=512).cumsum()[:-1], np.arange(19)
    wanted, rows = tuple(basis_indices(3, 18.0).T), []
    for points in np.split(inside[np.argsort(keys)], ends):
        x, y, z = np.where(k, np.sqrt(2), 1) * np.cos(np.pi * k * points.T[:, :, None])
        sums = (x[:, :, None] * y[:, None]).reshape(len(points), -1).T @ z
        rows.append(sums.reshape(19, 19, 19)[wanted] / len(points))
    return np.array(rows)


def main(sizes: list[int]) -> None:
    positions = hpcosmo.open_snapshot(snapshot_path(128)).positions

    def project() -> np.ndarray:
        projection = Projection(GEOMETRY)
        projection.add(positions)
        return projection.coefficients(ALONE)

    def same(results: dict[str, np.ndarray]) -> None:
        np.testing.assert_allclose(results["hpcosmo"], results["numpy"], atol=1e-4)

    seconds = race({"hpcosmo": project, "numpy": lambda: plain_projection(positions)}, same)
    report("Cosine projection", "128³ in 512 sub-cubes", seconds)

    features = RandomFeatures(FUNCTIONS, FEATURES, 0)
    equations = NormalEquations(torch.zeros(FEATURES + 1), FEATURES)
    rows = np.resize(project(), (ROWS_PER_PASS, FUNCTIONS)), np.zeros((ROWS_PER_PASS, 1))
    square = np.random.default_rng(0).random((SQUARE, SQUARE), np.float32)
    images = torch.rand(64, 256, 32, 32).to(memory_format=torch.channels_last)
    filters = torch.rand(256, 256, 3, 3)
    contenders = {
        "hpcosmo": lambda: add_rows(equations, features, 3.0, rows),
        "torch": lambda: torch.from_numpy(square) @ torch.from_numpy(square),
        "numpy": lambda: square @ square,
        "convolution": lambda: torch.conv2d(images, filters, padding=1),
    }
    seconds = race(contenders, lambda _: None)
    # Only the operations that are needed count: the features, and one triangle.
    rate = ROWS_PER_PASS * FEATURES * (2 * FUNCTIONS + FEATURES) / (ours := seconds.pop("hpcosmo"))
    convolving = 2 * 64 * 32**2 * filters.numel() / seconds.pop("convolution")
    machine = max(convolving, 2 * SQUARE**3 / min(seconds.values()))
    note = f"{rate / 1e9:.0f} of {machine / 1e9:.0f} GFLOP/s"
    times = f"{ours:.3g} | | {rate / machine:.0%}"
    print(f"| Features and ZᵀZ | {ROWS_PER_PASS} rows | {times} | {note} |", flush=True)
