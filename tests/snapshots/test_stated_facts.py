"""Units and facts in users' own files, and sources that are no files."""

import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot
from hpcosmo.api.ranks import ranks_of
from hpcosmo.snapshots.headers import header_of, headers_or_faults
from hpcosmo.snapshots.opening import ReadOptions
from hpcosmo.snapshots.sources import as_snapshot
from hpcosmo.snapshots.units import parse_unit
from tests.writers import BOX, H, Sample, write_bigfile, write_gadget, write_groups

SAMPLE = Sample.random(gas=0)
X, V = SAMPLE.positions[1], SAMPLE.velocities[1]


@pytest.mark.parametrize(
    ("quantity", "spellings", "expected"),
    [
        (
            "length",
            "Mpc/h|h^-1 Mpc|h⁻¹Mpc|cMpc / h|Mpc h**-1|Mpccm/h|$h^{-1}{\\rm Mpc}$",
            (1, 0, 0),
        ),
        ("length", "kpc/h|ckpc/h|kpc a h^-1|kpc / h (comoving)|kpc_h|h-1 kpc", (1e-3, 0, 0)),
        ("length", "Mpc|comoving Mpc|1000 kpc", (1, 1, 0)),
        ("length", "pkpc|physical kpc", (1e-3, 1, -1)),
        ("velocity", "km/s|km s^-1|km s-1|km / s (physical, peculiar)|kms", (1, 0, 0)),
        ("velocity", "km/s sqrt(a)|km √a/s|km a^0.5 s^-1", (1, 0, 0.5)),
        ("velocity", "m/s", (1e-3, 0, 0)),
        ("mass", "1e10 Msun/h|10^10 M_sun/h|10¹⁰ M☉/h|10**(10)*m_sun/h", (1e10, 0, 0)),
        ("mass", "Msun|solMass", (1, 1, 0)),
        ("length", "km/s|code_length|deg|Mpc^3||h|0 kpc|1e999 kpc", None),
    ],
)
def test_units_in_words(quantity, spellings, expected):
    for words in spellings.split("|"):
        assert parse_unit(quantity, words) == (expected and pytest.approx(expected)), words


@pytest.mark.parametrize(
    "heading",
    [
        "# x [kpc] y [kpc] z [kpc] vx [m/s] vy [m/s] vz [m/s]",
        "x(kpc) y(kpc) z(kpc) vx(m/s) vy(m/s) vz(m/s)",
        "x_kpc y_kpc z_kpc vx_m/s vy_m/s vz_m/s",
        "x y z vx vy vz\nkpc kpc kpc m/s m/s m/s",
        "#Units: Positions in kpc (comoving)\n#Units: Velocities in m / s (physical, peculiar)",
    ],
)
def test_text_states_its_units_box_and_cosmology(tmp_path, heading):
    facts = f"#a = 0.5\n#Om = 0.3; Ol = 0.7; h = {H}\n#Box size: {BOX / H} Mpc\n"
    np.savetxt(
        path := tmp_path / "a.txt", np.c_[X / H, V] * 1e3, header=facts + heading, comments=""
    )
    snapshot = open_snapshot(path)
    assert snapshot.parameters == {"redshift": 1, "omega_m": 0.3, "h": H}
    assert snapshot.box_size == pytest.approx(BOX)
    np.testing.assert_allclose(snapshot.positions, X)
    np.testing.assert_allclose(snapshot.velocities, V)


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("x[Mpc] y[Mpc] z[Mpc]", "give --h"),
        ("x[cells] y[cells] z[cells]", "give --length-unit"),
        ("x[Mpc/h] y[Mpc/h] z[kpc/h]", "differ in unit"),
    ],
)
def test_text_units_that_cannot_be_used(tmp_path, heading, cause):
    np.savetxt(path := tmp_path / "a.txt", X, header=heading)
    with pytest.raises(UserError, match=cause):
        open_snapshot(path, BOX).require_readable()


def test_arrays_state_their_units_box_and_cosmology(tmp_path):
    masses = np.linspace(1, 2, len(X))
    lone = {
        "BoxSize": BOX / H,
        "z": 0.0,
        "H0": 70,
        "w0": -0.9,
        "Mnu": 0.1,
        "mass_unit": "1e10 Msun/h",
    }
    np.savez(tmp_path / "a.npz", pos=X / H, vel=V, mass=masses, units="Mpc", **lone)
    axes = {f"dm/{axis}": (X[:, n] / H, {"unit": "Mpc"}) for n, axis in enumerate("xyz")}
    others = {"dm/velocity": (V * 1e3, {"units": "m/s"}), "dm/masses": masses, "header": lone}
    for path in (tmp_path / "a.npz", write_groups(tmp_path / "a.h5", axes | others)):
        snapshot = open_snapshot(path)
        assert snapshot.parameters == {"redshift": 0, "h": H, "w_0": -0.9, "w_a": 0, "m_nu": 0.1}
        assert snapshot.box_size == pytest.approx(BOX)
        np.testing.assert_allclose(snapshot.positions, X)
        np.testing.assert_allclose(snapshot.velocities, V)
        np.testing.assert_allclose(snapshot.masses, 1e10 * masses)
        assert np.ptp(open_snapshot(path, unweighted=True).relative_masses) == 0


def test_quijotes_hdf5_grid_states_its_scheme_and_redshift_by_name(tmp_path):
    grid = {"df": np.ones((4, 4, 4)), "/": {"BoxSize": 1000}}
    snapshot = open_snapshot(write_groups(tmp_path / "df_m_CIC_z=0.50.hdf5", grid))
    assert (snapshot.scheme, snapshot.redshift, snapshot.box_size) == ("cic", 0.5, 1000)


def test_a_stack_with_a_redshift_for_each_grid_states_none(tmp_path):
    np.savez(tmp_path / "a.npz", rho=np.arange(128.0).reshape(2, 4, 4, 4), z=[0.5, 1])
    snapshot = open_snapshot(tmp_path / "a.npz", 100, index=1, scheme="ngp")
    assert snapshot.redshift is None
    np.testing.assert_allclose(snapshot.density().ravel(), np.arange(64, 128) / 95.5, rtol=1e-6)


def test_an_open_snapshot_takes_what_it_lacks(tmp_path):
    np.savetxt(path := tmp_path / "a.txt", X / H, header="x[Mpc] y[Mpc] z[Mpc]")
    snapshot = as_snapshot(open_snapshot(path), BOX, h=H)
    np.testing.assert_allclose(snapshot.positions, X)
    with pytest.raises(UserError, match="leave out --box-size"):
        as_snapshot(snapshot, 2 * BOX)
    assert np.shares_memory(as_snapshot(X, BOX).blocks[0].positions(slice(None)), X)


def test_digest_follows_the_contents_and_the_stamp_follows_the_files(tmp_path):
    first, second = (write_bigfile(tmp_path / name, SAMPLE) for name in "ab")
    assert open_snapshot(first).digest == open_snapshot(second, sigma_8=0.8).digest
    stamp = header_of(open_snapshot(second)).stamp
    with (second / "1/Velocity/000000").open("r+b") as file:
        file.write(bytes(4))
    assert open_snapshot(first).digest != open_snapshot(second).digest
    assert header_of(open_snapshot(second)).stamp != stamp


def test_each_snapshot_has_its_own_header_or_fault(tmp_path):
    for name in ("whole", "broken"):
        write_gadget(tmp_path / name, SAMPLE, files=3)
    (tmp_path / "broken.2").unlink()
    patterns = [
        str(tmp_path / name) for name in ("broken.*", "none*", "whole.*", "absent", "whole")
    ]
    broken, none, whole, absent = headers_or_faults(patterns, ReadOptions(), ranks_of(None))
    assert (whole[0], whole[1].particles) == (str(tmp_path / "whole.0"), 600)
    for (_, fault), cause in ((broken, "is missing"), (none, "matches no"), (absent, "no such")):
        assert cause in str(fault)
