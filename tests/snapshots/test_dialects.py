"""The same particles, in the headers and units that each code's source writes."""

import json
import struct

import h5py
import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot
from tests.writers import (
    BOX,
    MEGAPARSEC,
    H,
    Sample,
    write_attributes,
    write_column,
    write_gadget,
    write_groups,
)

COUNT, A, SUN = 512, 0.25, 1.989e43
SAMPLE = Sample.random(dark=COUNT, gas=0)
X, V, MASS = SAMPLE.positions[1], SAMPLE.velocities[1], SAMPLE.masses[1]
FACTS = {"redshift": 3, "omega_m": 0.3, "h": H}
TOTALS = {"NumPart_Total": [0, COUNT, 0, 0, 0, 0]}
HEADER = TOTALS | {"Redshift": 3.0, "Time": A, "BoxSize": BOX, "MassTable": [0, MASS, 0, 0, 0, 0]}
HEADER |= {"Omega0": 0.3, "OmegaLambda": 0.7, "HubbleParam": H}
GADGET = {"Header": HEADER, "PartType1/Coordinates": X, "PartType1/Velocities": V / A**0.5}
SWIFT = {
    "Header": TOTALS | {"Redshift": 3.0, "Time": 0.002, "BoxSize": [BOX / H] * 3},
    "Units": {
        "Unit length in cgs (U_L)": MEGAPARSEC,
        "Unit mass in cgs (U_M)": SUN,
        "Unit time in cgs (U_t)": MEGAPARSEC / 1e5,
    },
    "PartType1/Coordinates": X / H,
    "PartType1/Velocities": V,
    "PartType1/Masses": np.full(COUNT, MASS / H),
}
GYR_KM_S = 977.7922  # a Mpc in a Gyr


def eagle(cgs, h, a):
    return {"CGSConversionFactor": cgs, "h-scale-exponent": h, "aexp-scale-exponent": a}


HDF5 = {
    "monofonIC, N-GenIC, genetIC": (GADGET, {}),
    "early MUSIC, with H0 and M☉": (
        GADGET | {"Header": HEADER | {"HubbleParam": 70.0, "MassTable": [0, MASS * 1e10]}},
        {},
    ),
    "EAGLE": (
        {
            "Header": HEADER | {"MassTable": np.zeros(6), "BoxSize": BOX * 1e3},
            "PartType1/Coordinates": (X * 1e3, eagle(MEGAPARSEC / 1e3, -1, 1)),
            "PartType1/Velocity": (V * 1e3 * A, eagle(100, 0, -1)),
            "PartType1/Mass": (np.full(COUNT, MASS * 1e3), eagle(SUN / 1e3, -1, 0)),
        },
        {},
    ),
    "GIZMO": (
        GADGET
        | {
            "Header": {name: HEADER[name] for name in HEADER if not name.startswith("Omega")}
            | {"Omega_Matter": 0.3, "Omega_Lambda": 0.6999, "Omega_Baryon": 0.05}
            | {"UnitLength_In_CGS": MEGAPARSEC / H, "UnitMass_In_CGS": SUN / H}
        },
        {"omega_b": 0.05},
    ),
    "Gadget-4 with integers and half precision": (
        {
            "Header": HEADER,
            "Parameters": {"UnitLength_in_cm": MEGAPARSEC, "Hubble": 100.0, "Sigma8": 0.8}
            | {"PowerSpectrumType": 2, "PrimordialIndex": 1.0},
            "PartType1/IntCoordinates": np.uint32(X / BOX * 2**32),
            "PartType1/Velocities": np.float16(V / A**0.5),
        },
        {"sigma_8": 0.8},
    ),
    "an open universe": (GADGET | {"Header": HEADER | {"OmegaLambda": 0.0}}, {"omega_k": 0.7}),
    "Quijote with neutrinos": (
        GADGET
        | {
            "Header": HEADER | {"MassTable": [0, MASS, MASS / 99], "NumPart_Total": [0, 512, 512]},
            "PartType2/Coordinates": X[::-1],
        },
        {"m_nu": 0.003 * 93.14 * H**2},
    ),
    "SWIFT": (
        SWIFT
        | {
            "Cosmology": {"h": H, "Omega_m": 0.297, "Omega_nu_0": 0.003, "Omega_nu": 0.004}
            | {"Omega_k": 2e-9, "Omega_lambda": 0.6999, "w_0": -0.9, "w_a": 0.1, "w": -0.825}
            | {"M_nu_eV": [0.04, 0.057], "deg_nu": [2.0, 1.0]}
        },
        {"w_0": -0.9, "w_a": 0.1, "m_nu": 0.137},
    ),
    "MUSIC2's SWIFT": (
        SWIFT
        | {
            "Header": SWIFT["Header"] | {"Scale-factor": 3.0},
            "Cosmology": {"h": H, "Omega_cdm": 0.25, "Omega_b": 0.05, "Omega_lambda": 0.7},
        },
        {"omega_b": 0.05},
    ),
    "CONCEPT": (
        {
            "/": {"unit length": "Mpc", "unit time": "Gyr", "unit mass": "10**(10)*m_sun"}
            | {"H0": 70 / GYR_KM_S, "a": A, "boxsize": BOX / H, "Ωcdm": 0.25, "Ωb": 0.05},
            "components/matter": {"N": COUNT, "mass": MASS / H, "species": "matter"},
            "components/matter/pos": X / H,
            "components/matter/mom": V / GYR_KM_S * A * MASS / H,
        },
        {"omega_b": 0.05},
    ),
}


def assert_same(snapshot, facts, masses=MASS * 1e10):
    assert snapshot.box_size == pytest.approx(BOX)
    assert snapshot.parameters == pytest.approx(facts, rel=1e-3)
    np.testing.assert_allclose(snapshot.positions, X, atol=1e-5)
    np.testing.assert_allclose(snapshot.velocities, V, rtol=1e-3, atol=1e-4)
    if masses:
        np.testing.assert_allclose(snapshot.masses, masses, rtol=1e-3)


@pytest.mark.parametrize("code", HDF5)
def test_hdf5(tmp_path, code):
    groups, extra = HDF5[code]
    assert_same(open_snapshot(write_groups(tmp_path / "snap.hdf5", groups)), FACTS | extra)


def test_options_supply_what_monofonics_swift_file_lacks(tmp_path):
    path = write_groups(tmp_path / "ics.hdf5", SWIFT)
    with pytest.raises(UserError, match=r"does not state h, .* give --h"):
        open_snapshot(path, omega_m=0.3).require_readable()
    assert_same(open_snapshot(path, h=H, omega_m=0.3), FACTS)
    with pytest.raises(UserError, match="leave out --length-unit"):
        open_snapshot(path, h=H, omega_m=0.3, length_unit="Mpc/h")
    with pytest.raises(UserError, match="leave out --redshift"):
        open_snapshot(path, redshift=0)
    with pytest.raises(UserError, match="--h: h must lie between"):
        open_snapshot(path, h=70)


def test_gadgets_velocities_need_a_redshift_that_is_not_merely_unset(tmp_path):
    path = write_groups(tmp_path / "a.hdf5", GADGET | {"Header": HEADER | {"Redshift": 0.0}})
    with pytest.raises(UserError, match="give --redshift"):
        _ = open_snapshot(path).velocities
    assert_same(open_snapshot(path, redshift=3), FACTS)
    np.testing.assert_allclose(open_snapshot(path, velocity_unit="km/s").velocities, V / A**0.5)


MP = {"BoxSize": BOX, "Time": A, "HubbleParam": H, "Omega0": 0.3, "MassTable": [0.0, MASS]}
MP |= {"TotNumPart": [0, COUNT]}
FASTPM = MP | {"ScalingFactor": A, "OmegaM": 0.3, "Omega0": 0.297, "Omega_cdm": 0.297}
BIGFILES = {
    "MP-GenIC": (MP | {"Redshift": 3.0, "UsePeculiarVelocity": 0}, A**-0.5, {}),
    "MP-Gadget": (
        MP | {"RSDFactor": 0.1, "OmegaFld": 0.0, "W0_Fld": -0.5},
        A,
        {"w_0": -1, "w_a": 0},
    ),
    "MP-Gadget with a fluid": (
        MP | {"UsePeculiarVelocity": 1, "OmegaLambda": 0.0, "OmegaFld": 0.7, "W0_Fld": -0.9},
        1,
        {"w_0": -0.9, "w_a": 0},
    ),
    "FastPM, a tenth of the particles": (
        FASTPM
        | {"ParticleFraction": 0.1, "TotNumPart": [0, 5120], "MassTable": [0, MASS / 10]}
        | {"ParamFile": "{\n w0 = -0.8,\n wa = 0.2,\n nc = 8,\n}"},
        1,
        {"m_nu": 0.003 * 93.14 * H**2, "w_0": -0.8, "w_a": 0.2},
    ),
    "early FastPM": (
        {"BoxSize": BOX, "ScalingFactor": A, "OmegaM": 0.3, "M0": MASS, "HubbleParam": H},
        1,
        {},
    ),
}


@pytest.mark.parametrize("code", BIGFILES)
def test_bigfile(tmp_path, code):
    header, stretch, extra = BIGFILES[code]
    write_attributes(tmp_path / "Header", **header)
    write_column(tmp_path / "1/Position", X)
    write_column(tmp_path / "1/Velocity", V * stretch)
    assert_same(open_snapshot(tmp_path), FACTS | extra)


def test_nbodykit_catalogue(tmp_path):
    cosmology = json.dumps({"h": H, "Omega_b": 0.05, "Omega_cdm": 0.25, "m_ncdm": [], "N_ur": 3})
    attributes = {"BoxSize": [BOX] * 3, "redshift": 3.0, "cosmo": f"json://{cosmology}"}
    write_attributes(tmp_path / "Header", **attributes, seed="json://null")
    write_column(tmp_path / "Position", X)
    write_column(tmp_path / "Velocity", V)
    assert_same(open_snapshot(tmp_path), FACTS | {"omega_b": 0.05, "m_nu": 0}, masses=None)


@pytest.mark.parametrize("name", ["", "run_z3p000", "run_z3p000.1", "run_z3p000.info"])
def test_picola_text_with_a_file_for_each_rank(tmp_path, name):
    slabs = np.array_split(np.c_[X, V / A**0.5], 3)
    for rank, rows in enumerate(slabs):
        np.savetxt(tmp_path / f"run_z3p000.{rank}", rows, "%15.6f")
    listed = [[rank, 0, 0, 0, BOX, BOX, BOX, len(rows)] for rank, rows in enumerate(slabs)]
    np.savetxt(tmp_path / "run_z3p000.info", listed, "%g", header="FILENUM XMIN YMIN ZMIN …")
    assert_same(open_snapshot(tmp_path / name), {"redshift": 3}, masses=None)
    (tmp_path / "run_z3p000.2").unlink()
    with pytest.raises(UserError, match=r"000\.2: is missing"):
        open_snapshot(tmp_path / name)


def test_second_header_record(tmp_path):
    content = write_gadget(tmp_path / "snap", SAMPLE).read_bytes()
    second = bytes(256).join([struct.pack("<I", 256)] * 2)
    (tmp_path / "snap").write_bytes(content[:264] + second + content[264:])
    assert_same(open_snapshot(tmp_path / "snap"), FACTS | {"redshift": 1})


def test_a_file_that_is_open_in_h5py(tmp_path):
    with h5py.File(path := write_groups(tmp_path / "snap.hdf5", GADGET)):
        assert_same(open_snapshot(path), FACTS)


def test_wrong_arguments_are_not_blamed_on_the_file(tmp_path):
    path = write_groups(tmp_path / "snap.hdf5", GADGET)
    assert open_snapshot(path, types=1).particles == open_snapshot(path, types=np.int8(1)).particles
    for wrong in ({"types": "1"}, {"box_size": "50"}, {"length_unit": 1}, {"h": "0.7"}):
        with pytest.raises(UserError, match=f"{next(iter(wrong))} must be"):
            open_snapshot(path, **wrong)
    with pytest.raises(UserError, match="did you mean 'omega_m'"):
        open_snapshot(path, omega_n=0.3)
