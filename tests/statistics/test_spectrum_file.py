import numpy as np
import pytest

from hpcosmo import UserError
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.spectrum_file import format_spectrum
from hpcosmo.statistics.stated_spectrum import read_spectrum

CLEAN = "0.01 2000.5 13\n0.02 1500.25 33\n0.03 900.5 1079\n"
K, P, MODES = np.loadtxt(CLEAN.split("\n"), unpack=True)
H = 0.7
SWIFT = """matter power spectrum
(0)  Redshift
     Unit = dimensionless
(1)  Fourier scale k
     Unit = 3.240779e-25 cm**-1
     Unit = 1.000000e+00 Mpc**-1
(2)  The shot-noise subtracted power
     Unit = 1.000000e+00 Mpc**3
(3)  The shot-noise power
     Unit = 1.000000e+00 Mpc**3"""


def read(tmp_path, header, *columns, name="pk.txt", footer="", **options):
    table = np.transpose(columns or (K, P))
    np.savetxt(tmp_path / name, table, header=header, footer=footer, encoding="utf-8")
    return read_spectrum(tmp_path / name, **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(" ", "\t").replace("\n", "\r\n"),
        "\ufeffk,P,modes\n" + CLEAN.replace(" ", ","),
        CLEAN.replace(" ", ", "),
        "K;P(k);Modes\n" + CLEAN.replace(" ", ";").replace(".", ",") + ";;\n",
        CLEAN.replace(".", ","),
        "Spectrum of run 7\n\n# k [h/Mpc] P [(Mpc/h)^3] Nmodes\n\n" + CLEAN.replace("\n", "\n\n"),
        "modes k P\n- h/Mpc (Mpc/h)^3\n13 0.01 2000.5\n33 0.02 1500.25\n1079 0.03 900.5\n",
        "Run number 7\n" + CLEAN,
        "k;P;modes\n0,01;2 000,5;13\n0,02;1 500,25;33\n0,03;900,5;1 079\n",
        "k,P,modes\n0.01,2 000.5,13\n0.02,1 500.25,33\n0.03,900.5,1 079\n",
        "# nmodes kmid kavg P0(k)\n0 0.005 nan nan+nanj\n"
        + "".join(f"{n:g} 1{k} {k} {p}+0.0e+00j\n" for k, p, n in zip(K, P, MODES, strict=True)),
        '"k","P","modes"\n"0.01","2,000.5","13"\n"0.02","1,500.25","33"\n"0.03","900.5","1,079"\n',
        "modes,note,power,k\n1079,c,900.5,0.03\n33,b,1500.25,0.02\n13,a,2000.5,0.01\n",
        "0 0 1\n0.005 nan 0\n" + CLEAN.replace("0.01", "1.0D-02") + "# end\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "pk.txt").write_text(text, encoding="utf-8", newline="")
    found = read_spectrum(path)
    np.testing.assert_array_equal([found.k, found.power, found.modes], [K, P, MODES])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no table of numbers"),
        (CLEAN + "0.04 800\n", "line 4: has 2 columns"),
        ("0.005 800\n" + CLEAN, "line 1: has 2 columns"),
        (CLEAN.replace("1500.25", "n/a"), "line 2, column 2: 'n/a'"),
        (CLEAN.replace("1500.25", "nan"), "line 2"),
        (CLEAN.replace("0.02", "#DIV/0!"), "line 2, column 1"),
        (CLEAN + CLEAN, "more than once"),
        (CLEAN.replace("\n", " 1\n"), "has 4 columns"),
        ("1;2,000\n2;1,500\n", "ambiguous"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    (path := tmp_path / "pk.txt").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_spectrum(path)


def test_header_survives_and_names_stay_comments(tmp_path):
    method = {"snapshot": "halo power [kpc]\n1 2 3\nredshift = 4", "types": [1, 2]}
    known = {"redshift": 0.5, "omega_b": 0.05, "h": 0.6, "w_0": -0.9, "m_nu": 0.1, "omega_k": 0.0}
    spectrum = Spectrum(K, P, MODES.astype(int), 1e-5, 50.0, known, "total", method)
    (path := tmp_path / "pk_halos_z=3.txt").write_text(format_spectrum(spectrum))
    found = read_spectrum(path)
    assert (found.facts, found.matter) == (known | {"box_size": 50, "shot_noise": 1e-5}, "total")
    assert found.power.tolist() == np.loadtxt(path)[:, 1].tolist() == P.tolist()


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("k[1/Mpc] P[Mpc^3]", (K * H, P / H**3)),
        ("k [Mpc^-1]  P(k) [Mpc^3]", (K * H, P / H**3)),
        ("k(1/Mpc) P", (K * H, P / H**3)),
        ("k P\nMpc⁻¹ Mpc³", (K * H, P / H**3)),
        ("k in 1/Mpc, and P(k) in Mpc^3", (K * H, P / H**3)),
        ("k 1/Mpc P Mpc^3", (K * H, P / H**3)),
        ("k_1/Mpc P_Mpc3", (K * H, P / H**3)),
        ("k[h/Mpc] P[Mpc^3]", (K, P / H**3)),
        ("k[h/kpc] P[(kpc/h)^3]", (K / 1e3, P * 1e9)),
        (r"$k$ [$h\,{\rm Mpc}^{-1}$] $P(k)$ [$h^{-3}{\rm Mpc}^3$]", (K, P)),
        ("k_hMpc Pk_Mpch3", (K, P)),
        ("H0 = 70 km/s/Mpc, in a box of 714.3 Mpc\nk/h P", (K, P)),
        ("for k=1e-5 to 1 h/Mpc,\n1:k (h/Mpc)  2:P (Mpc/h)^3", (K, P)),
        ("k Delta^2", (K, K**3 * P / (2 * np.pi**2))),
        ("k[1/Mpc] Δ²(k)", (K * H, K**3 * P / (2 * np.pi**2))),
        ("k k^3P(k)/(2pi^2)", (K, K**3 * P / (2 * np.pi**2))),
        ("the dimensionless power spectrum", (K, K**3 * P / (2 * np.pi**2))),
        ("k Delta2 P", (K, 0 * K, P)),
        ("k kP(k)", (K, K * P)),
        ("k[1/Mpc] k*P[Mpc^2]", (K * H, K * P / H**2)),
        ("log10(k) log10(P)", (np.log10(K), np.log10(P))),
        ("k lnP", (K, np.log(P))),
        ("k P_lin P_nl", (K, 2 * P, P)),
        ("k P_err P_hh P_mm", (K, 0 * P, 2 * P, P)),
        ("k power_0.real power_0.imag modes", (K, P, 0 * P, MODES)),
        ("in Mpc/h Units\nD1 = 0.5\nk P N P(z=0)", (K, P, MODES, 4 * P)),
        ("k P0 P2 P4", (K, P, P * [0.3, -0.2, 0.1], P)),
        (SWIFT, (0 * K, K * H, P / H**3 - 9, [9] * 3)),
        ("shotnoise = 9.0\nwnorm = 1.0\nkavg P0(k)", (K, P - 9)),
    ],
)
def test_units_and_quantities(tmp_path, header, columns):
    found = read(tmp_path, header, *columns, given={"h": H})
    np.testing.assert_allclose([found.k, found.power], [K, P])
    assert found.matter in (None, "total")
    assert not found.linear
    assert not found.facts.get("redshift")


@pytest.mark.parametrize(
    ("header", "name", "facts"),
    [
        ("Matter power spectrum P(k) at redshift z=1", "out_z2_pk.dat", {"redshift": 1}),
        ("Redshift: 0.5", "pk.txt", {"redshift": 0.5}),
        ("at redshift 2, initial redshift 127, z_init=127", "pk.txt", {"redshift": 2}),
        ("a = 0.25", "pk.txt", {"redshift": 3}),
        ("k P(z=0.5)", "pk.txt", {"redshift": 0.5}),
        ("", "Pk_m_z=0.5.txt", {"redshift": 0.5}),
        ("", "pk_z1p5.txt", {"redshift": 1.5}),
        ("k P", "powerspectrum-0.5000.txt", {"redshift": 1}),
        ("BoxSize = [500. 500. 500.]\nshotnoise = 2.5", "a", {"box_size": 500, "shot_noise": 2.5}),
        ("boxsize = [5.0e+02,5.0e+02,5.0e+02]", "a", {"box_size": 500}),
        ("grid 64, box 32.0 Mpc/h, on 2024-01-02 at 10:30", "a", {"box_size": 32}),
        ("from box 3", "a", {}),
        ("Lbox = 1 Gpc, H0 = 70\nk P", "a", {"box_size": 700, "h": 0.7}),
        (
            "ns=0.9 w0=-0.9 wa = 0.1, Mnu: 0.2",
            "a",
            {"n_s": 0.9, "w_0": -0.9, "w_a": 0.1, "m_nu": 0.2},
        ),
        ("Omega_m = 0.3, Omega_L = 0.6", "a", {"omega_m": 0.3, "omega_k": 0.1}),
        ("Omega_m = 0.3, sigma8(z=0) = 0.8", "a", {"omega_m": 0.3}),
    ],
)
def test_facts_in_comments_and_names(tmp_path, header, name, facts):
    assert read(tmp_path, header, name=name).facts == pytest.approx(facts)


def test_fastpm_states_its_facts_below_the_data(tmp_path):
    footer = "metadata 7\nvolume 8e6 float64\nshotnoise 3.5 float64\nLz 200 float64\nLx 200 float64"
    found = read(tmp_path, "k p N", K, P, MODES, footer=footer)
    assert found.facts == {"box_size": 200, "shot_noise": 3.5}


def test_choosing_a_redshift_and_a_column(tmp_path, data):
    columns = np.repeat([0, 1], 3), np.tile(K, 2), np.r_[4 * P, P]
    assert read(tmp_path, "z k P", *columns, given={"redshift": 1}).power.tolist() == P.tolist()
    with pytest.raises(UserError, match="choose one with --redshift"):
        read(tmp_path, "z k P", *columns)
    path = data / "spectra/quijote_fiducial_z0.5.txt"
    with pytest.raises(UserError, match="--column 3 or --column 4"):
        read_spectrum(path)
    found = read_spectrum(path, column="P_lin")
    assert (found.linear, found.facts["redshift"], found.facts["h"]) == (True, 0.5, 0.6711)
    assert found.power[0] == pytest.approx(13203.92)


@pytest.mark.parametrize(
    ("header", "name", "matter", "linear"),
    [
        ("halo power spectrum", "a", "halos", None),
        ("P(k) of the galaxies", "a", "galaxies", None),
        ("k P_hh", "a", "halos", None),
        ("", "Pk_halos_z=0.txt", "halos", None),
        ("", "Pk_g_z=0.00.txt", "gas or stars", None),
        ("", "Pk_m_RS1_z=0.txt", "redshift space", None),
        ("matter-gas cross-spectrum", "a", "two fields, crossed", None),
        ("", "Pk_cb_z=0.txt", "cold", None),
        ("k P_cb", "a", "cold", None),
        ("Linear matter power spectrum", "a", None, True),
        ("", "pk_lin.txt", None, True),
        ("non-linear power spectrum of the halo model, in linear bins", "a", None, None),
    ],
)
def test_what_it_is_a_spectrum_of(tmp_path, header, name, matter, linear):
    found = read(tmp_path, header, name=name)
    assert (found.matter, found.linear) == (matter, linear)


def test_a_quadrupole_shows_redshift_space(tmp_path):
    assert read(tmp_path, "k P0 P2", K, P, P * [0.5, 0.45, 0.5]).matter == "redshift space"


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("k[1/Mpc] P[Mpc^3]", {}, "give --h"),
        ("k[h/Mpc] P", {"unit_name": "kpc/h"}, "leave out --length-unit"),
        ("with k in h/Mpc and P in Mpc^3", {}, "several units"),
        ("k logP", {}, "has no base"),
        ("the columns are k and log10 P", {}, "speak of a logarithm"),
        ("k T(k)", {}, "not headed 'k' and 'P'"),
        ("k P2", {}, "not headed 'k' and 'P'"),
        ("z = 1", {"given": {"redshift": 0}}, "has redshift = 1"),
        ("z = 1, from z = 49", {}, "say which with --redshift"),
        ("boxsize = [500 500 1000]", {}, "only a cube"),
        ("", {"name": "pk_z05.txt"}, "ambiguous"),
    ],
)
def test_what_cannot_be_used_is_refused(tmp_path, header, options, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path, header, **options)
