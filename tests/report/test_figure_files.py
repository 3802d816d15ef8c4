import shutil

from matplotlib.figure import Figure

from hpcosmo.report.figure_files import figure_mark, write_figures
from hpcosmo.report.saving import rendered


def pdfs(*names, width=1):
    return {name: rendered(Figure((width, 1)), "pdf", figure_mark(name)) for name in names}


def test_only_an_earlier_reports_figures_are_replaced_or_removed(tmp_path):
    write_figures(tmp_path, pdfs("ranks", "curves"))
    shutil.copy(tmp_path / "ranks.pdf", tmp_path / "for the paper.pdf")
    (tmp_path / "spectra.pdf").write_text("%PDF of the user's")
    (tmp_path / "empty.pdf").touch()
    write_figures(tmp_path, later := pdfs("ranks", "spectra", width=2))
    assert {path.stem: path.read_bytes() for path in tmp_path.iterdir()} == {
        "ranks": later["ranks"],
        "for the paper": pdfs("ranks")["ranks"],
        "spectra": b"%PDF of the user's",
        "empty": b"",
    }


def test_a_file_in_the_folders_place_is_kept(tmp_path):
    (path := tmp_path / "figures").write_text("mine")
    write_figures(path, pdfs("ranks"))
    assert path.read_text() == "mine"
