import numpy as np
import pytest

from hpcosmo.cosmology import boltzmann
from hpcosmo.cosmology.boltzmann import CambOutput, CambRun

OUTPUT = CambOutput(np.arange(4096.0).reshape(2, 1, -1), np.array(4.6), np.array(-0.2))


@pytest.fixture
def computed_anew(cosmology, monkeypatch, tmp_path):
    """Asks for one output as a new process would, and tells whether CAMB had to run."""
    calls = []
    monkeypatch.setenv("HPCOSMO_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(CambRun, "compute", lambda run: calls.append(run) or OUTPUT)

    def ask():
        calls.clear()
        found = boltzmann._cached_output.__wrapped__(CambRun(cosmology, "linear", 0.0, (1.0,)))
        np.testing.assert_array_equal(found.log_power, OUTPUT.log_power)
        return bool(calls)

    return ask


@pytest.mark.parametrize(
    "damage",
    [lambda raw: b"", lambda raw: raw[:9000], lambda raw: raw[:9000] + b"\1" * 8 + raw[9008:]],
)
def test_a_damaged_entry_is_made_again(computed_anew, tmp_path, damage):
    assert [computed_anew(), computed_anew()] == [True, False]
    (entry,) = tmp_path.glob("cache/camb/*.npz")
    entry.write_bytes(damage(entry.read_bytes()))
    assert [computed_anew(), computed_anew()] == [True, False]


def test_an_unwritable_cache_only_costs_time(computed_anew, tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    assert [computed_anew(), computed_anew()] == [True, True]
