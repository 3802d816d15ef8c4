import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hpcosmo import UserError, open_snapshot
from tests.writers import BOX, H, Sample, gadget_header, write_bigfile, write_gadget

samples = st.builds(Sample.random, st.integers(0, 99), st.integers(20, 300), st.integers(0, 50))
storage = {
    "order": st.sampled_from("<>"),
    "width": st.sampled_from([4, 8]),
    "files": st.integers(1, 12),
}


def assert_reads_back(snapshot, sample):
    assert (snapshot.box_size, snapshot.redshift) == pytest.approx((BOX, 1))
    np.testing.assert_allclose(snapshot.positions, sample.positions[1], rtol=1e-6)
    np.testing.assert_allclose(snapshot.velocities, sample.velocities[1], rtol=1e-6)


@given(samples, st.fixed_dictionaries(storage), st.booleans(), st.sampled_from([1, 1e-3, H]))
def test_gadget_in_any_storage_and_unit(tmp_path_factory, sample, how, labelled, unit):
    stem = tmp_path_factory.mktemp("gadget") / "snap"
    write_gadget(stem, sample, labelled=labelled, unit=unit, **how)
    assert_reads_back(open_snapshot(stem), sample)
    if sample.counts()[0]:
        chunks = open_snapshot(stem, types=[0, 1]).chunks()
        positions, masses = map(np.concatenate, zip(*chunks, strict=True))
        moment = sample.masses[0] @ sample.positions[0] + sample.masses[1] * sample.positions[
            1
        ].sum(0)
        total = sample.masses[0].sum() + sample.masses[1] * sample.counts()[1]
        np.testing.assert_allclose(masses @ positions / masses.sum(), moment / total, rtol=1e-5)


@given(samples, st.fixed_dictionaries(storage))
def test_bigfile_in_any_storage(tmp_path_factory, sample, how):
    snapshot = open_snapshot(write_bigfile(tmp_path_factory.mktemp("bigfile"), sample, **how))
    assert_reads_back(snapshot, sample)
    assert snapshot.omega_m == 0.3


@given(st.booleans(), st.floats(0, 1, exclude_max=True))
def test_gadget_cut_anywhere_is_refused_or_whole(tmp_path_factory, labelled, place):
    sample = Sample.random(dark=30, gas=0)
    path = write_gadget(tmp_path_factory.mktemp("cut") / "snap", sample, labelled=labelled)
    path.write_bytes(path.read_bytes()[: int(place * path.stat().st_size)])
    try:
        np.testing.assert_allclose(open_snapshot(path).positions, sample.positions[1], rtol=1e-6)
    except UserError as error:
        assert str(path) in str(error)


@given(st.integers(0, 49), st.binary(min_size=4, max_size=4))
def test_gadget_with_a_damaged_header_never_misplaces_particles(tmp_path_factory, word, noise):
    sample = Sample.random(dark=30, gas=5)
    path = write_gadget(tmp_path_factory.mktemp("damaged") / "snap", sample)
    content = path.read_bytes()
    path.write_bytes(content[: 4 * word] + noise + content[4 * word + 4 :])
    try:
        np.testing.assert_allclose(open_snapshot(path).positions, sample.positions[1], rtol=1e-6)
    except UserError as error:
        assert str(path) in str(error)


@given(
    st.sampled_from(["Header/attr-v2", "1/Position/header", "1/Position/000001"]), st.floats(0, 0.8)
)
def test_bigfile_cut_anywhere_is_refused_or_whole(tmp_path_factory, name, place):
    sample = Sample.random(dark=30)
    folder = write_bigfile(tmp_path_factory.mktemp("cut"), sample, files=2)
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: int(place * len(content))])
    try:
        np.testing.assert_allclose(open_snapshot(folder).positions, sample.positions[1], rtol=1e-6)
    except UserError as error:
        assert str(folder) in str(error)


def test_gadget_4_header_has_no_cosmology_to_tell_its_unit(tmp_path):
    sample = Sample.random()
    path = write_gadget(tmp_path / "snap", sample, version=4, files=3)
    with pytest.raises(UserError, match="--length-unit"):
        open_snapshot(path).require_readable()
    assert_reads_back(open_snapshot(path, length_unit="KPC/h"), sample)
    assert_reads_back(open_snapshot(path, box_size=BOX), sample)


@pytest.mark.parametrize("count", [2**30 + 1, 2**31 + 3])
def test_totals_above_32_bits_and_blocks_above_4_gb(tmp_path, count):
    """The files are sparse, and take no room."""
    for number in range(2):
        counts = np.array([0, count, 0, 0, 0, 0])
        header = gadget_header("<", counts, 2 * counts, 0.3 * 27.75 * BOX**3 / (2 * count), 2, BOX)
        marker = struct.pack("<I", 12 * count % 2**32)
        with (tmp_path / f"snap.{number}").open("wb") as file:
            file.write(header.join([struct.pack("<I", 256)] * 2) + marker)
            file.seek(12 * (count - 1), 1)
            file.write(struct.pack("<3f", 1, 2, 3) + marker)
    snapshot = open_snapshot(tmp_path)
    assert (snapshot.particles, snapshot.box_size) == (2 * count, BOX)
    assert snapshot.blocks[1].positions(slice(count - 1, count)).tolist() == [[1, 2, 3]]
    for number in range(2):  # as 2LPTic and PICOLA have it, with the high word in type 2's total
        with (tmp_path / f"snap.{number}").open("r+b") as file:
            for place, word in ((104, 2 * count >> 32), (172, 0)):
                file.seek(4 + place)
                file.write(struct.pack("<I", word))
    assert open_snapshot(tmp_path).particles == 2 * count


def test_missing_part_and_absurd_count(tmp_path):
    path = write_gadget(tmp_path / "snap", Sample.random(), files=3)
    (tmp_path / "snap.2").unlink()
    with pytest.raises(UserError, match=r"snap\.2: is missing"):
        open_snapshot(path)
    path.write_bytes(path.read_bytes()[:8] + struct.pack("<I", 4 * 10**9) + path.read_bytes()[12:])
    with pytest.raises(UserError, match="does not fit its POS block"):
        open_snapshot(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_written_by_pynbody(tmp_path, dtype):
    import pynbody

    sample, theirs = Sample.random(gas=0), pynbody.new(dm=600)
    for name, values in (("pos", sample.positions[1] * 1e3), ("vel", sample.velocities[1])):
        theirs[name] = values
        theirs._arrays[name] = theirs[name].astype(dtype)
    theirs["mass"] = sample.masses[1]
    theirs["pos"].units = "kpc a h^-1"
    theirs.properties.update(
        boxsize=BOX * pynbody.units.Unit("Mpc a h^-1"), omegaM0=0.3, omegaL0=0.7, h=H, a=1.0, z=0.0
    )
    theirs.write(fmt=pynbody.snapshot.gadget.GadgetSnap, filename=str(tmp_path / "snap"))
    np.testing.assert_allclose(
        open_snapshot(tmp_path / "snap").positions, sample.positions[1], rtol=1e-6
    )
