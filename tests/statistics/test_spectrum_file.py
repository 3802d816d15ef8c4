import numpy as np
import pytest

from hpcosmo import UserError
from hpcosmo.statistics.shells import Spectrum
from hpcosmo.statistics.spectrum_file import format_spectrum, read_spectrum

CLEAN = "0.01 2000.5 13\n0.02 1500.25 33\n0.03 900.5 1079\n"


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
        "modes k P\n- h/Mpc Mpc^3\n13 0.01 2000.5\n33 0.02 1500.25\n1079 0.03 900.5\n",
        "Run number 7\n" + CLEAN,
        '"k","P","modes"\n"0.01","2,000.5","13"\n"0.02","1,500.25","33"\n"0.03","900.5","1,079"\n',
        "modes,note,power,k\n1079,c,900.5,0.03\n33,b,1500.25,0.02\n13,a,2000.5,0.01\n",
        "0 0 1\n0.005 nan 0\n" + CLEAN.replace("0.01", "1.0D-02") + "# end\n",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (path := tmp_path / "pk.txt").write_text(text, encoding="utf-8", newline="")
    np.testing.assert_array_equal(
        np.transpose(read_spectrum(path)[:3]), np.loadtxt(CLEAN.split("\n"))
    )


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
    spectrum = Spectrum(np.array([0.1, 0.2]), np.array([3.0, 2.0]), np.array([13, 33]), 1e-5)
    notes = {"snapshot": "a\n1 2 3\nredshift = 4", "box_size": 50.0}
    (path := tmp_path / "pk.txt").write_text(format_spectrum(spectrum, notes))
    found = read_spectrum(path)
    assert found.notes == {"box_size": 50, "shot_noise": 1e-5}
    assert found.power.tolist() == np.loadtxt(path)[:, 1].tolist() == [3, 2]
