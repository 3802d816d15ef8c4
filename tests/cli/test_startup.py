from tests.support import hpcosmo, python, refusal

HELP = """
import sys
import hpcosmo.cli
try:
    hpcosmo.cli.app(["--help"])
finally:
    print(sorted({"torch", "camb", "mpi4py", "numba"} & set(sys.modules)))
"""


def test_help_loads_nothing_heavy():
    *usage, loaded = python(HELP).stdout.splitlines()
    assert "simulate" in "".join(usage)
    assert loaded == "[]"


def test_missing_mpi_names_the_remedy():
    assert "pip install mpich" in refusal("run", "demo", MPI4PY_LIBMPI="no-such-library")


def test_missing_file(tmp_path):
    assert "nothing.txt: No such file" in refusal("fit", tmp_path / "nothing.txt")


def test_version():
    assert hpcosmo("--version").stdout.startswith("hpcosmo 0.")
