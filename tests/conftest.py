import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import TINY, hpcosmo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real files that other codes wrote."""
    folder = Path(os.environ.get("HPCOSMO_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    if not folder.is_dir():
        pytest.skip(f"no reference data in {folder}; set HPCOSMO_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def tiny_config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def tiny_run(tiny_config, tmp_path_factory):
    """A finished run on one rank, with its snapshots. Tests copy it before changing it."""
    folder = tmp_path_factory.mktemp("runs") / "tiny <b> run"
    hpcosmo("simulate", tiny_config, "-o", folder / "dataset.h5", "--snapshots", folder / "snaps")
    hpcosmo("run", tiny_config, "-o", folder)
    return folder


@pytest.fixture(scope="session")
def cosmology():
    """Quijote's fiducial cosmology."""
    from hpcosmo import Cosmology

    return Cosmology(omega_m=0.3175, omega_b=0.049, h=0.6711, n_s=0.9624, sigma_8=0.834)
