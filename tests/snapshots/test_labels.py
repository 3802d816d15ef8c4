from pathlib import Path

import pytest

from hpcosmo import UserError
from hpcosmo.snapshots.headers import Header
from hpcosmo.snapshots.labels.labelling import label_snapshots
from hpcosmo.snapshots.opening import ReadOptions


@pytest.fixture
def label(tmp_path):
    def labels_of(paths, table, first_row=None, headers=None, stacked=None):
        (tmp_path / "table.txt").write_text(table, encoding="utf-8")
        entries = [
            Header(Path("/data7", path), ReadOptions(), Path(path), index, 100, 8, header, None)
            for path, header, index in zip(
                paths, headers or [{}] * len(paths), stacked or [None] * len(paths), strict=True
            )
        ]
        return label_snapshots(entries, tmp_path / "table.txt", first_row)

    return labels_of


def numbered(name=""):
    """A table in which simulation n has σ8 = 1 + n/100, listed backwards if it has names."""
    order = range(11, -1, -1) if name else range(12)
    return (
        ("name " if name else "")
        + "sigma8\n"
        + "".join(f"{name.format(n)} {1 + n / 100}\n" for n in order)
    )


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("sim_{}/snapdir_004/snap_004.0.hdf5", ""),
        ("sim_{}/snapdir_004/snap_004.0.hdf5", "{}"),
        ("sim_{}/snapdir_004/snap_004.0.hdf5", "Sim{:03}"),
        ("latin_hypercube/{}/df_m_128_CIC_z=0.5.npy", "{}"),
        ("L25n256/LH/LH_{}/snapshot_090.hdf5", "LH_{}"),
        ("AbacusSummit_base_c{:03}_ph000/z0.500/pos.npy", "abacus_cosm{:03}"),
        ("run2/snapshot_{:04}.hdf5", ""),
        ("box512/pos{}.npy", "pos{}.npy"),
    ],
)
def test_each_snapshot_gets_its_own_row(label, pattern, name):
    numbers = [10, 2, 0, 1, 11]
    labels, simulations = label([pattern.format(n) for n in numbers], numbered(name))
    assert labels["sigma_8"].tolist() == pytest.approx([1 + n / 100 for n in numbers])
    assert len(set(simulations)) == 5


def test_outputs_of_one_simulation_stay_together(label):
    paths = [f"{sim}/snapdir_00{n}/snap_00{n}.0" for sim in (0, 3) for n in (2, 4)]
    labels, simulations = label(paths, numbered(), headers=[{"redshift": z} for z in (1, 0, 1, 0)])
    assert labels["sigma_8"].tolist() == [1, 1, 1.03, 1.03]
    assert (labels["redshift"].tolist(), simulations.tolist()) == ([1, 0, 1, 0], [0, 0, 1, 1])


def test_lone_snapshot_and_stacked_grids(label):
    assert label(["sims/7/snapdir_004/snap_004.0"], numbered("{}"))[0]["sigma_8"] == [1.07]
    labels, _ = label(["Grids_LH_128.npy"] * 2, numbered("LH_{}"), stacked=[0, 1])
    assert labels["sigma_8"].tolist() == [1, 1.01]


def test_counting_from_zero_or_one_is_not_guessed(label):
    paths = ["sim1.npy", "sim2.npy"]
    with pytest.raises(UserError, match="--first-row"):
        label(paths, numbered())
    assert label(paths, numbered(), first_row=1)[0]["sigma_8"].tolist() == [1, 1.01]


@pytest.mark.parametrize(
    "table",
    [
        "#Omega_m Omega_b h sigma_8 A_SN1\n0.3 0.05 0.7 0.8 2\n",
        "My suite\n\nOm;Ob;H0 [km/s/Mpc];SIGMA8;A_SN1;\n0,3;0,05;70;0,8;2;\n;;;;;\n",
        "Ωm,Ωb,h,σ₈,A_SN1,notes\n0.3,0.05,0.7,0.8,2,\n",
        "ombh2\tomch2\tH0\t$\\sigma_8$\tA_SN1\n0.0245\t0.1225\t70\t0.8\t2\n",
        "omega_b omega_cdm h sigma8_m A_SN1\n0.0245 0.1225 0.7 0.8 2\n",
    ],
)
def test_spellings_and_conventions(label, table):
    labels, _ = label(["a.npy"], table)
    expected = {"omega_m": 0.3, "omega_b": 0.05, "h": 0.7, "sigma_8": 0.8, "A_SN1": 2}
    assert {name: labels[name][0] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("paths", "table", "cause"),
    [
        (["0/a.npy", "1/a.npy"], "Om\n0.3\n0.25\n", "has omega_m = 0.3, but .* line 3 has 0.25"),
        (["CV_1/a.npy"], numbered("LH_{}"), "has no row"),
        (["sim_20/a.npy"], numbered("sim_{}"), "has no row"),
        (["0/a.npy", "12/a.npy"], numbered(), "no row for simulation 12"),
        (["c0_ph1/a.npy", "c1_ph0/a.npy"], numbered(), "no single number"),
        (["a1/x.npy"], "name Om\na1 0.3\nA_1 0.3\n", "matches both"),
        (["0/a.npy"], "0.3 0.8\n0.2 0.9\n", "has no headings"),
        (["0/a.npy"], "Om,s\n,1\n0.3,2\n0.3,2\n", "line 2, column 1"),
        (["a.npy"], "Om Omega_m\n0.3 0.3\n", "twice"),
        (["a.npy"], "Om\n30\n", "omega_m must lie between"),
    ],
)
def test_faults_are_named(label, paths, table, cause):
    with pytest.raises(UserError, match=cause):
        label(paths, table, headers=[{"omega_m": 0.3}] * len(paths))
