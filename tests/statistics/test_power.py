import shutil
from dataclasses import replace

import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot, power_spectrum, simulate
from hpcosmo.api.power import measure_power
from hpcosmo.api.spectra import fit
from hpcosmo.snapshots.gadget_hdf5 import write
from hpcosmo.statistics.stated_spectrum import read_spectrum


def test_what_power_knew_reaches_the_file(cosmology, tmp_path):
    universe = simulate(replace(cosmology, w_0=-0.9), 100, 8, steps=2, redshift=0.5)
    write(tmp_path / "s.hdf5", universe, {})
    measured = measure_power(tmp_path / "s.hdf5", mesh=8, output=tmp_path / "pk.txt")
    found = read_spectrum(tmp_path / "pk.txt")
    expected = {"omega_b": 0.049, "h": 0.6711, "n_s": 0.9624, "w_0": -0.9, "redshift": 0.5}
    for facts in (found.facts, measured.parameters, measure_power(universe, mesh=8).parameters):
        assert {name: facts[name] for name in expected} == pytest.approx(expected)
        assert not facts.keys() & {"omega_m", "sigma_8"}
    assert (found.matter, found.facts["box_size"]) == ("cold", 100)
    np.testing.assert_allclose(found.power, power_spectrum(universe.positions, 100, 8).power, 1e-4)


@pytest.mark.parametrize(
    ("name", "types", "cause"),
    [
        ("gadget4/snapshot_004.hdf5", [0], "type 0 alone"),
        ("bigfile/mpgadget_PIG_002", [1], "halos"),
    ],
)
def test_no_fit_of_what_is_not_the_matter(data, tmp_path, name, types, cause):
    snapshot = open_snapshot(data / "snapshots" / name, types=types)
    measure_power(snapshot, mesh=8, output=tmp_path / "pk.txt")
    with pytest.raises(UserError, match=cause):
        fit(tmp_path / "pk.txt")


def test_only_a_spectrum_of_the_same_snapshot_is_replaced(tmp_path):
    first, second, output = (tmp_path / name for name in ("a.npy", "b.npy", "pk.txt"))
    for seed, path in enumerate((first, second)):
        np.save(path, np.random.default_rng(seed).random((500, 3)))
    measure_power(first, 1, mesh=8, output=output)
    measure_power(shutil.copy(first, tmp_path / "copy.npy"), 1, mesh=16, output=output)
    assert len(np.loadtxt(output)) == 7
    (notes := tmp_path / "notes.txt").write_text("0.1 5\n")
    for target in (output, first, second, notes):
        before = target.read_bytes()
        with pytest.raises(UserError, match="choose another output"):
            measure_power(second, 1, mesh=8, output=target)
        assert target.read_bytes() == before

    output.write_text(f"# hpcosmo 0.2.0 power spectrum; …\n# snapshot = {str(second)!r}\n0.1 5\n")
    with pytest.raises(UserError, match="no spectrum of this snapshot"):
        measure_power(first, 1, mesh=8, output=output)
    for target in (output, "/dev/null"):
        measure_power(second, 1, mesh=8, output=target)
