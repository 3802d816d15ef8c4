from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hpcosmo import UserError
from hpcosmo.snapshots.headers import Header
from hpcosmo.snapshots.labels.labelling import label_snapshots
from hpcosmo.snapshots.labels.table import ParameterTable
from hpcosmo.snapshots.opening import ReadOptions


@pytest.fixture
def label(tmp_path, monkeypatch):
    """Labels snapshots in a working folder whose parents look like simulations."""
    (folder := tmp_path / "fiducial/LH_4/sim_5/work").mkdir(parents=True)
    monkeypatch.chdir(folder)

    def labels_of(paths, table=None, first_row=None, headers=None, stacked=None):
        table_path = tmp_path / "table.txt" if table else None
        if table:
            table_path.write_text(table, encoding="utf-8")
        entries = [
            Header(Path(path), ReadOptions(), Path(path), index, 100, 8, header, None)
            for path, header, index in zip(
                paths, headers or [{}] * len(paths), stacked or [None] * len(paths), strict=True
            )
        ]
        return label_snapshots(entries, table_path, first_row)

    return labels_of


def at_redshifts(*redshifts):
    return [{"redshift": z} for z in redshifts]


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
        ("1P/1P_{}/pos.npy", "1P_{}"),
        ("LH/{}/pos.npy", "LH_{}"),
        ("sims/s{}/pos.npy", "sims/s{}/pos.npy"),
        ("Om0.{:02}/pos.npy", "Om0.{:02}"),
        ("sim_{}_pos.npy", "sim_{}"),
        ("sim_{:03}.npy", ""),
        ("sim{}/box_0004.hdf5", "{}"),
        ("sim{}/pos.npy", "{:.18e}"),
    ],
)
def test_each_snapshot_gets_its_own_row(label, pattern, name):
    numbers = [10, 2, 0, 1, 11]
    paths = [pattern.format(n) for n in numbers]
    labels, simulations = label(paths, numbered(name), headers=at_redshifts(0) * 5)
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


def test_a_stack_takes_only_its_own_set(label):
    table = numbered("LH_{}") + "CV_0 0.5\nCV_1 0.6\n"
    labels, _ = label(["Grids_CV_128.npy"] * 2, table, stacked=[0, 1])
    assert labels["sigma_8"].tolist() == [0.5, 0.6]
    with pytest.raises(UserError, match="has no row"):
        label(["Grids_CV_128.npy"] * 2, numbered("LH_{}"), stacked=[0, 1])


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
        (["0/a.npy", "12/a.npy"], numbered(), "12/a.npy: .* has no row"),
        (["c0_ph1/a.npy", "c1_ph0/a.npy"], numbered(), "no single number"),
        (["a1/x.npy"], "name Om\na1 0.3\nA_1 0.3\n", "matches both"),
        (["0/a.npy"], "0.3 0.8\n0.2 0.9\n", "has no headings"),
        (["0/a.npy"], "Om,s\n,1\n0.3,2\n0.3,2\n", "line 2, column 1"),
        (["a.npy"], "Om Omega_m\n0.3 0.3\n", "twice"),
        (["a.npy"], "Om\n30\n", "omega_m must lie between"),
        (["a.npy"], "Om,Mnu [kg]\n0.3,1\n", "unit in 'Mnu .kg.' is unknown"),
        (["1P/1P_7/a.npy"], "name s8\n1P_0 1\n1P_1 2\n", "has no row"),
        (["1P_1_5/a.npy"], "name s8\n1P_0 1\n1P_1 2\n", "has no row"),
        (["1P_1_x3/a.npy"], "name s8\n1P_1_x2 1\n1P_1 2\n", "has no row"),
        (["sim_1b/a.npy"], numbered("sim_{}"), "has no row"),
        (["Om0.01/a.npy"], "name s8\nOm0.1 1\nOm0.2 2\n", "has no row"),
        (["Om_m/a.npy"], "name s8\nfiducial 1\nOm_p 2\n", "has no row"),
        (["a.npy"], numbered("LH_{}"), "has no row"),
        (["a.npy"], numbered("{}"), "no single number"),
        (["/x/a/b/p.npy", "/x/a/c/p.npy"], "name s8\na 1\nb 2\n", "c/p.npy: .* has no row"),
        (["fid/a.npy", "fid_ZA/a.npy"], "name s8\nfid 1\nhi 2\n", "fid_ZA.* has no row"),
        (["model_0.npy", "model_1.npy"], "model s8\n0 1\n2 2\n", "model_1.* has no row"),
        (["model_0.npy", "model_1.npy"], "model s8\n1 0.8\n", "model_0.* has no row"),
        (["a0.npy", "a1.npy"], "tag s8\n0 0.8\n2 0.9\n", "its rows may go"),
        (["a0.npy", "a1.npy"], "tag s8\n10 0.8\n11 0.9\n", "its rows may go"),
        (["a0.npy", "a1.npy"], "s8 tag\n0.8 1\n0.9 0\n", "its rows may go"),
        (["a0.npy", "a1.npy"], "seed s8\n1 0.8\n0 0.9\n", "its rows may go"),
        (["a0.npy", "a1.npy"], "tag s8\n0 0.8\n1 0.9\n1 0.7\n", "matches both"),
        (["a0.npy", "a1.npy"], "id s8\n1 0.8 0.1\n2 0.9 0.2\n", "has no row"),
        (["sim3/snap_000.npy", "sim3/snap_001.npy"], numbered(), "no single number"),
        (["s1/snap_0.npy", "s1/snap_1.npy", "s2/snap_2.npy"], numbered(), "no single number"),
    ],
)
def test_faults_are_named(label, paths, table, cause):
    with pytest.raises(UserError, match=cause):
        label(paths, table, headers=[{"omega_m": 0.3}] * len(paths))


@pytest.mark.parametrize(
    ("pattern", "table"),
    [
        ("model_{}.npy", "model,s8\n2,0.7\n0,0.5\n1,0.6\n"),
        ("pos{}.npy", "cosmology,s8\n7,0.9\n2,0.7\n0,0.5\n1,0.6\n"),
        ("pos{}.npy", "s8,model\n0.7,2\n0.5,0\n0.6,1\n"),
        ("seed_{}.npy", "s8,seed\n0.7,2\n0.5,0\n0.6,1\n"),
        ("run_{}.npy", "id,run,s8\n0,2,0.7\n1,0,0.5\n2,1,0.6\n"),
        ("pos{}.npy", ",model,s8\n0,2,0.7\n1,0,0.5\n2,1,0.6\n"),
        ("box_{}.npy", "s8,tag\n0.7,box_2\n0.5,box_0\n0.6,box_1\n"),
        ("pos{}.npy", "seed s8\n4321 0.5\n99 0.6\n7000 0.7\n"),
        ("pos{}.npy", "f_NL s8\n-100 0.5\n0 0.6\n100 0.7\n"),
        ("pos{}.npy", "s8 steps\n0.5 10\n0.6 20\n0.7 30\n"),
        ("pos{}.npy", "#\n# s8 h\n#\n0 0.5 0.7\n1 0.6 0.7\n2 0.7 0.7\n"),
        ("pos{}.npy", "s8 h\n5 0.9 0.7\n2 0.7 0.7\n0 0.5 0.7\n1 0.6 0.7\n"),
        ("LH_{}.npy", "s8 h\nLH_2 0.7 0.7\nLH_0 0.5 0.7\nLH_1 0.6 0.7\n"),
        ("pos{}.npy", "id,s8\n2,0.7\n0,0.5\n1,0.6\nTotal,1.8\n"),
    ],
)
def test_an_identifier_under_any_heading(label, pattern, table):
    assert label([pattern.format(n) for n in range(3)], table)[0]["s8"].tolist() == [0.5, 0.6, 0.7]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(
    numbers=st.lists(st.integers(0, 12), min_size=3, max_size=8, unique=True),
    heading=st.sampled_from(["model", "sim", "seed", "node", "index", "N"]),
    pattern=st.sampled_from(["model_{}.npy", "{}/snap_004.hdf5", "run{:03}/pos.npy"]),
    line=st.sampled_from(["{0},{1}\n", "{1},{0}\n"]),
    files=st.integers(1, 3),
)
def test_the_right_row_or_a_refusal(label, numbers, heading, pattern, line, files):
    table = line.format(heading, "s8") + "".join(line.format(n, n + 0.5) for n in numbers)
    wanted = numbers[-files:]
    try:
        labels, _ = label([pattern.format(n) for n in wanted], table)
    except UserError:
        return
    assert labels["s8"].tolist() == [n + 0.5 for n in wanted]


def test_headers_choose_among_readings(label):
    headers = [{"omega_m": 0.2}, {"omega_m": 0.3}]
    table = "Om s8\n0.2 0.7\n0.3 0.8\n0.4 0.9\n"
    assert label(["a1.npy", "a2.npy"], table, headers=headers)[0]["s8"].tolist() == [0.7, 0.8]
    table = "Om s8 tag\n0.3 0.8 1\n0.2 0.7 0\n"
    assert label(["a0.npy", "a1.npy"], table, headers=headers)[0]["s8"].tolist() == [0.7, 0.8]


@pytest.mark.parametrize("name", ["", "{}", "sim{}"])
@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize(
    "file", ["/snap_{:03}.npy", "/box_{:04}.hdf5", "/run_{:03}", "_snap{}.npy"]
)
def test_outputs_in_a_folder_for_each_simulation(label, file, dated, name):
    paths = [f"sim{n}{file.format(output)}" for n in (0, 7) for output in (1, 2, 3)]
    headers = at_redshifts(1, 0, 0) * 2 if dated else None
    labels, simulations = label(paths, numbered(name), headers=headers)
    assert labels["sigma_8"].tolist() == [1] * 3 + [1.07] * 3
    assert simulations.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize(
    ("paths", "headers", "expected"),
    [
        (["Om0.10/snap_0", "Om0.10/snap_1", "Om0.11/snap_0"], at_redshifts(1, 0, 1), [0, 0, 1]),
        (["snapshot_1", "snapshot_2"], at_redshifts(0, 0), [0, 1]),
        (["snapshot_1", "snapshot_2"], [{}, {}], [0, 1]),
        (["a/snap_1", "a/snap_2", "b/snap_1", "b/snap_2"], at_redshifts(0, 0, 1, 0), [0, 1, 2, 2]),
        (["snap_1", "snap_2"], [{"redshift": 1, "h": 0.6}, {"redshift": 0, "h": 0.7}], [0, 1]),
        (["a/z0.5/x.npy", "a/z1.0/x.npy", "b/z0.5/x.npy"], [{}] * 3, [0, 0, 1]),
        (["fnl-1/snap_0", "fnl1/snap_1"], at_redshifts(1, 0), [0, 1]),
    ],
)
def test_simulations_by_name(label, paths, headers, expected):
    assert label(paths, headers=headers)[1].tolist() == expected


def test_a_table_with_a_row_for_each_output(label):
    table = "sim z s8\n0 0 0.5\n0 1 0.5\n1 1 0.6\n1 0 0.6\n"
    paths = [f"{n}/snap_00{output}" for n in (0, 1) for output in (0, 1)]
    labels, simulations = label(paths, table, headers=at_redshifts(1, 0) * 2)
    assert (labels["s8"].tolist(), simulations.tolist()) == ([0.5, 0.5, 0.6, 0.6], [0, 0, 1, 1])


def test_a_lone_swift_output(label):
    assert label(["sim7/box_0004.hdf5"], numbered("{}"))[0]["sigma_8"] == [1.07]


def test_a_fact_that_only_some_state(label):
    paths = ["a0.npy", "a1.npy"]
    for name in ("redshift", "m_nu"):
        with pytest.raises(UserError, match=f"a1.npy: does not state its {name}"):
            label(paths, headers=[{name: 0.5}, {}])
    labels, _ = label(paths, "z\n0.5\n2.5\n", headers=[{"redshift": 0.5, "w_0": -1}, {}])
    assert {name: row.tolist() for name, row in labels.items()} == {"redshift": [0.5, 2.5]}


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("w M_nu\n-0.9 0.15\n", {"w_0": -0.9, "m_nu": 0.15}),
        ("w0_fld wa_fld Σmν[eV]\n-0.9 0.2 0.15\n", {"w_0": -0.9, "w_a": 0.2, "m_nu": 0.15}),
        ("w0 mnu [meV]\n-0.9 150\n", {"m_nu": 0.15}),
        ("w0,Mnu/eV\n-0.9,0.15\n", {"m_nu": 0.15}),
        ("w0,mnu\n-,meV\n-0.9,150\n", {"m_nu": 0.15}),
        ("h omnuh2\n0.7 0.001\n", {"m_nu": 0.09314}),
        ("Oc Ob Mnu h\n0.24 0.05 0.93140 1.0\n", {"omega_m": 0.3}),
        ("Om OmegaLambda\n0.3 0.6\n", {"omega_k": 0.1}),
        ("OmegaLambda s8\n0.6999 0.8\n", {"omega_k": 0}),
        ("h A_s [1e-9]\n0.7 2.1\n", {"ln_1e10_a_s": 3.044522}),
        ("h,10^9 A_s\n0.7,2.1\n", {"ln_1e10_a_s": 3.044522}),
        ("h,ln(10^10 A_s)\n0.7,3.04\n", {"ln_1e10_a_s": 3.04}),
        ("h,100 ombh2,sigma8 (z=0)\n0.7,2.45,0.8\n", {"omega_b": 0.05, "sigma_8": 0.8}),
        ("h,scale_factor\n0.7,0.5\n", {"redshift": 1}),
    ],
)
def test_dark_energy_neutrinos_curvature_and_units(label, table, expected):
    labels, _ = label(["a.npy"], table, headers=[{"omega_m": 0.3}])
    assert {name: labels[name][0] for name in expected} == pytest.approx(expected)


def test_abacus_summit_dark_energy_and_neutrinos(data):
    table = ParameterTable(data / "tables/abacussummit_cosmologies.csv")
    thawing, two_species = (
        table.parameters(table.names.index(f"abacus_cosm{n:03}")) for n in (2, 19)
    )
    assert (thawing["w_0"], thawing["w_a"]) == (-0.7, -0.5)
    assert [thawing["m_nu"], two_species["m_nu"]] == pytest.approx([0.06, 0.12], rel=1e-3)
