import h5py
import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot
from hpcosmo.snapshots import particles
from hpcosmo.snapshots.formats import text

POSITIONS = np.random.default_rng(0).uniform(0, 100, (3000, 3)).round(4)
COUNTS = np.random.default_rng(1).poisson(3, (2, 8, 8, 8))


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(particles, "_CHUNK_PER_TEAM", 700)
    monkeypatch.setattr(particles, "_LEAST_CHUNK", 1)
    monkeypatch.setattr(text, "_PIECE_BYTES", 20_000)


def save_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def save_text(path, columns, header="", delimiter=" ", decimal="."):
    rows = [
        delimiter.join(f"{value:.10g}".replace(".", decimal) for value in row) for row in columns
    ]
    path.write_text(header + "\n".join(rows), encoding="utf-8")


SAVERS = {
    "a.npy": lambda path, x: np.save(path, x),
    "big-endian.npy": lambda path, x: np.save(path, x.astype(">f8")),
    "columns.npy": lambda path, x: np.save(path, x.T.copy()),
    "a.npz": lambda path, x: np.savez_compressed(path, pos=x, vel=-x, box=100),
    "fortran.npz": lambda path, x: np.savez(path, np.asfortranarray(x)),
    "transposed.npz": lambda path, x: np.savez(path, x.T),
    "columns.npz": lambda path, x: np.savez(path, x.T.copy()),
    "a.h5": lambda path, x: save_hdf5(path, **{"dm/Position": x, "dm/Velocity": -x}),
    "a.txt": lambda path, x: save_text(path, x),
    "a.csv": lambda path, x: save_text(path, x[:, ::-1], "\ufeffMy run\n\nZ,Y,X\n", ","),
    "german.csv": lambda path, x: save_text(path, x, "x;y;z\n", ";", ","),
    "picola.txt": lambda path, x: save_text(path, np.c_[np.arange(len(x)), x, -x]),
}


@pytest.mark.parametrize("name", SAVERS)
def test_positions_however_saved(tmp_path, name):
    SAVERS[name](tmp_path / name, POSITIONS)
    np.testing.assert_array_equal(open_snapshot(tmp_path / name, 100).positions, POSITIONS)


def test_array_and_mass_column_are_chosen_by_name(tmp_path):
    np.savez(path := tmp_path / "a.npz", early=POSITIONS, late=100 - POSITIONS)
    with pytest.raises(UserError, match="pick one of early, late with --array"):
        open_snapshot(path, 100)
    np.testing.assert_array_equal(open_snapshot(path, 100, array="late").positions, 100 - POSITIONS)
    save_text(path := tmp_path / "a.txt", np.c_[np.full(3000, 2.5), POSITIONS], "# mass x y z\n")
    assert sum(masses.sum() for _, masses in open_snapshot(path, 100).chunks()) == 7500


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x: np.where(x == x[2500, 1], np.nan, x), "NaN"),
        (lambda x: x * 1000, "far outside"),
        (lambda x: x / 0.7, "far outside"),
        (lambda x: x * 0.7, "fill only part"),
        (lambda x: x * [1, 1, 0.1], "fill only part"),
        (lambda x: x[:, :2], "shape"),
        (lambda x: x[:0], "no particles"),
    ],
)
def test_bad_positions(tmp_path, change, cause):
    np.save(tmp_path / "a.npy", change(POSITIONS))
    with pytest.raises(UserError, match=cause):
        list(open_snapshot(tmp_path / "a.npy", 100).chunks())


def test_bad_line_far_into_a_text_file(tmp_path):
    save_text(path := tmp_path / "a.txt", POSITIONS, "# x y z\n")
    path.write_text(path.read_text() + "\n1.5 2.5")
    with pytest.raises(UserError, match="line 3002: has 2 columns"):
        open_snapshot(path, 100)


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("df_m_8_CIC_z=0.5.npy", lambda path, x: np.save(path, x[1] / x[1].mean() - 1), {}),
        ("camels.npy", lambda path, x: np.save(path, 1e10 * x), {"index": 1, "scheme": "pcs"}),
        ("last.h5", lambda path, x: save_hdf5(path, full=np.moveaxis(x, 0, 3)), {"index": 1}),
        (
            "first.h5",
            lambda path, x: save_hdf5(path, full=np.int16(x), unitPar=[0.5]),
            {"index": 1},
        ),
    ],
)
def test_ready_made_grids(tmp_path, name, save, options):
    save(tmp_path / name, COUNTS)
    density = open_snapshot(tmp_path / name, 100, **options).density()
    np.testing.assert_allclose(density, COUNTS[1] / COUNTS[1].mean(), atol=1e-6)


@pytest.mark.parametrize(
    ("grid", "options", "cause"),
    [
        (COUNTS[0], {}, "give --scheme"),
        (COUNTS, {"scheme": "ngp"}, "give --index, 0 to 1"),
        (np.log(COUNTS[0] + 0.01), {"scheme": "ngp"}, "neither a density nor"),
    ],
)
def test_grids_are_never_guessed_at(tmp_path, grid, options, cause):
    np.save(tmp_path / "grid.npy", grid)
    with pytest.raises(UserError, match=cause):
        open_snapshot(tmp_path / "grid.npy", 100, **options).density()
