import json

import h5py
import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot, simulate
from hpcosmo.api.clusters import (
    fit_galaxy_counts,
    halo_members,
    train_cluster_masses,
    weigh_clusters,
)
from hpcosmo.api.particles import find_halos
from hpcosmo.halos.catalogue import read_catalogue
from hpcosmo.halos.clusters.masses import load_mass_model
from hpcosmo.halos.clusters.members import Conventions, read_members
from hpcosmo.halos.clusters.observing import Survey, observe
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo, refusal

C = 299792.458
VELOCITIES, RADII = np.array([-500.0, 0, 700]), np.array([0.2, 0.9, 1.4])
CZ = 0.3 * C + 1.3 * VELOCITIES
ARCMINUTES = np.degrees(RADII / 836.19) * 60  # the comoving distance to z = 0.3 for Ωm = 0.3


def cluster(rng, mass, count):
    """Positions and velocities of members, on the virial scalings."""
    scale = (mass / 1e15) ** (1 / 3)
    return rng.normal(0, 0.8 * scale, (count, 3)), rng.normal(0, 1000 * scale, (count, 3))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("clusters")
    mass = 10 ** rng.uniform(13.9, 15.2, 90)
    pos, vel = np.concatenate([cluster(rng, one, 80) for one in mass], axis=1)
    index = np.arange(90).repeat(80)
    pos = (pos + rng.uniform(0, 200, (90, 3))[index]) % 200
    np.savez(folder / "halos.npz", mass=mass, halo_index=index, pos=pos, vel=vel)
    arguments = "clusters", "train", folder / "halos.npz", "-o", folder / "model.npz"
    assert "--box-size" in refusal(*arguments)
    hpcosmo(*arguments, "--box-size=200", ranks=2)
    return folder / "model.npz"


def test_masses_and_anomalies_from_a_table(model, tmp_path):
    rng, lines = np.random.default_rng(1), ["My survey", "Cluster;V_los;R_proj [kpc/h]"]
    for name, mass in {"small": 2e14, "large": 8e14, "merger": 1e14}.items():
        pos, vel = cluster(rng, mass, 200)
        speeds = 9000 + vel[:, 2] + (name == "merger") * np.resize([0, 0, 2200], 200)
        lines += [
            f"{name};{v};{1000 * r}" for v, r in zip(speeds, np.hypot(*pos.T[:2]), strict=True)
        ]
    (table := tmp_path / "members.csv").write_text("\n".join([*lines, "", "pair;1;1", "PAIR;99;2"]))
    records = json.loads(hpcosmo("clusters", "predict", model, table, "--json").stdout)
    assert (records[0]["cluster"], records[-1]) == ("merger", {"cluster": "pair", "galaxies": 2})
    masses = {one["cluster"]: one["log10_mass"] for one in records[1:3]}
    assert masses == pytest.approx({"small": 14.3, "large": 14.9}, abs=0.15)
    scatter = load_mass_model(model).scatter
    assert scatter["velocities_and_radii"] < scatter["power_law"] < scatter["ignoring_the_data"]


def test_interlopers_are_the_galaxies_in_the_cylinder(tmp_path):
    """A group 5 Mpc/h behind a cluster, across the boundary, recedes at 500 km/s."""
    pos = np.repeat([[50.0, 50, 97], [50, 51, 2]], [30, 12], axis=0)
    arrays = {"mass": [1e15, 5e13], "halo_index": np.repeat([0, 1], [30, 12])}
    np.savez(tmp_path / "two.npz", **arrays, pos=pos, vel=0 * pos)
    catalogue = read_catalogue(tmp_path / "two.npz", 100.0)
    *_, (_, along_z) = observe(catalogue, Survey(), 0)
    np.testing.assert_allclose(np.unique(along_z, axis=0), [[0, 0], [500, 1]])
    assert [len(view) for _, view in observe(catalogue, Survey(interlopers=False), 0)] == [30] * 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 200 0.5\n1 300 0.7\n", "needs a line of headings"),
        ("cluster v\n1 0.031\n1 0.032\n", "not in km/s"),
        ("cluster v r(Mpc)\n1 200 1\n1 500 2\n", "give --h"),
        ("cluster,v\nA,200\n,900\n", "line 3: names no cluster"),
        ("cluster v\n1 200\n1 nan\n", "line 3, column 2"),
        ("cluster v\n1 89000\n1 90000\n", "--velocities observed"),
        ("cluster v r_arcmin\n1 200 1\n1 500 2\n", "angles; give --redshift"),
        ("cluster v r[pMpc/h]\n1 200 1\n1 500 2\n", "physical; give --redshift"),
        ("cluster v r/R200\n1 200 1\n1 500 2\n", "unit in 'r/R200' is unknown"),
        ("cluster v[mph]\n1 200\n1 500\n", "is unknown"),
        ("cluster cz zclus\n1 9000 0.2\n1 9500 0.2\n", "not 0.2"),
    ],
)
def test_bad_tables(tmp_path, text, cause):
    (path := tmp_path / "table.txt").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_members(path, Conventions())


@pytest.mark.parametrize(
    ("headings", "columns", "given"),
    [
        ("cz,radius", (CZ, RADII), {}),
        ("z,R", (CZ / C, RADII), {}),
        ("v_helio [km s^-1],R", (CZ, RADII), {}),
        ("v,R", (CZ, RADII), {"velocities": "observed"}),
        ("v,R,z", (CZ, RADII, CZ / C), {}),
        ("v,R", (VELOCITIES + 90000, RADII), {"velocities": "rest"}),
        ("cz,R,zclus", (1.3 * VELOCITIES, RADII, [0.3] * 3), {}),
        ("vpec,R,x,y,z", (VELOCITIES, RADII, *[[50, 51, 52]] * 3), {}),
        ("velocity,radius_kpc", (VELOCITIES, RADII / 0.7e-3), {"parameters": {"h": 0.7}}),
        ("v_kms,r_Mpch", (VELOCITIES, RADII), {}),
        ("v (m/s),R [h⁻¹ kpc]", (1e3 * VELOCITIES, 1e3 * RADII), {}),
        ("v [10^3 km/s],R/(ckpc/h)", (VELOCITIES / 1e3, 1e3 * RADII), {}),
        ("v,R [h70^-1 Mpc]", (VELOCITIES, RADII / 0.7), {}),
        ("v,R\n-,m/s,kpc/h", (1e3 * VELOCITIES, 1e3 * RADII), {}),
        ("v,R\n# radii in kpc; h = 0.7", (VELOCITIES, RADII / 0.7e-3), {}),
        ("v,R", (1e3 * VELOCITIES, RADII), {"velocity_unit": "m/s"}),
        ("cz,R_phys [Mpc/h]", (CZ, RADII / 1.3), {}),
        ("v,R [pMpc/h],z_cluster", (VELOCITIES, RADII / 1.3, [0.3] * 3), {}),
        ("v,R", (VELOCITIES, RADII / 1.3), {"radii": "physical", "parameters": {"redshift": 0.3}}),
        ("cz,r_arcmin", (CZ, ARCMINUTES), {}),
        ("z,sep [deg]", (CZ / C, ARCMINUTES / 60), {}),
        ("cz,R", (CZ, 60 * ARCMINUTES), {"length_unit": "arcsec"}),
    ],
)
def test_units_and_frames(tmp_path, headings, columns, given):
    rows = [",".join(["A", *map(str, row)]) for row in np.transpose(columns)]
    text = "\n".join([f"cluster,{headings}", *rows, rows[0].replace("A", "Total")])
    (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
    ((velocities, radii),) = read_members(path, Conventions(**given)).values()
    np.testing.assert_allclose(velocities - velocities[1], VELOCITIES, atol=1e-6)
    np.testing.assert_allclose(radii, RADII, rtol=2e-4)


def test_an_option_cannot_contradict_a_heading(tmp_path):
    (path := tmp_path / "table.txt").write_text("cz[km/s] r[cMpc/h]\n200 1\n500 2\n")
    options = {"length_unit": "kpc/h", "velocity_unit": "m/s", "velocities": "rest"}
    for name, value in (options | {"radii": "physical"}).items():
        with pytest.raises(UserError, match="--" + name.replace("_", "-")):
            read_members(path, Conventions(**{name: value}))


def test_from_particles_in_memory_to_masses(model, tmp_path):
    rng = np.random.default_rng(2)
    counts = rng.integers(20, 60, 16)
    pos, vel = np.concatenate([cluster(rng, 1e13 * n, n) for n in counts], axis=1)
    pos = pos / 4 + np.repeat(10 + 12 * np.arange(16), counts)[:, None]
    halos = find_halos(pos, 200, vel, 1e13, linking_length=0.06)
    catalogue = halo_members(halos, pos, 200, vel)
    output = tmp_path / "model.npz"
    trained = train_cluster_masses([catalogue], output, mass_per_galaxy=1e13)
    found = weigh_clusters(trained, {"A": rng.normal(0, 800, 100)})
    assert found[0]["log10_mass_power_law"] == pytest.approx(np.log10(5.12e14), abs=0.2)
    trained.save(output)
    (notes := tmp_path / "notes.npz").write_text("mine")
    for other in (model, notes):
        with pytest.raises(UserError, match="no cluster model of these catalogues"):
            train_cluster_masses([catalogue], other)


def test_real_clusters_and_halos(data, model, tmp_path):
    """A cluster of dispersion σ weighs 10¹⁵ (σ / 1000 km/s)³ M☉/h in the training halos."""
    path = data / "clusters/rcausticmass_sample_data.txt"
    records = weigh_clusters(model, path, length_unit="Mpc", h=0.7)
    assert sorted(one["cluster"] for one in records) == list("12345")
    number, radius, velocity = np.loadtxt(path, skiprows=1, usecols=(1, 2, 3), unpack=True)
    inside = (0.7 * radius < 1.6) & (abs(velocity) < 2500)
    sigma = np.array([velocity[inside & (number == int(one["cluster"]))].std() for one in records])
    expected = 15 + 3 * np.log10(sigma / 1000)
    assert [one["log10_mass_power_law"] for one in records] == pytest.approx(expected, abs=0.06)
    assert np.corrcoef([one["log10_mass"] for one in records], expected)[0, 1] > 0.85
    options = "--no-interlopers", "--least-mass=2e12", "--mass-per-galaxy=5e10", "--box-size=32"
    halos, output = data / "clusters/abacus_mini_halo_members.npz", tmp_path / "abacus.npz"
    found = json.loads(hpcosmo("clusters", "train", halos, "-o", output, *options, "--json").stdout)
    assert found["velocities_and_radii"] < min(found["ignoring_the_data"], found["power_law"])


def test_halos_of_a_snapshot(cosmology, tmp_path):
    write(snapshot := tmp_path / "s.hdf5", simulate(cosmology, 30, 24, solver="p3m", steps=30), {})
    hpcosmo("halos", snapshot, cwd=tmp_path)
    with h5py.File(tmp_path / "s.halos.h5") as file:
        counts = np.bincount(file["halo_index"])
        np.testing.assert_allclose(file["mass"], counts * 2.775e11 * 0.3175 * 1.25**3, 1e-3)
        np.testing.assert_array_equal(
            file["pos"], open_snapshot(snapshot).positions[file["members"]]
        )
        assert counts.min() >= 20
        assert 1 < np.median(file["v_max"][:] / file["dispersion"][:]) < 2.5
    assert "would be overwritten" in refusal("halos", snapshot, "-o", snapshot)


def test_galaxy_counts_reach_the_poisson_limit(tmp_path):
    rng = np.random.default_rng(0)
    mass, concentration = 10 ** rng.uniform(12, 14.5, 600), rng.uniform(3, 12, 600)
    mean = 1 + mass / 1e13 * (7 / concentration)
    table = np.c_[np.arange(600), mass, concentration, rng.poisson(mean)]
    np.savetxt(path := tmp_path / "halos.csv", table, delimiter=",", header="id,Mvir,c,N_gal")
    model = fit_galaxy_counts(path)
    assert model.properties == ["Mvir", "c"]
    assert model.rms_error < 1.4 * np.sqrt(mean.mean()) < model.rms_error_of_mean / 2
    printed = hpcosmo("clusters", "galaxies", path, "--apply", path).stdout.splitlines()
    assert np.median(np.abs(np.loadtxt(printed) / mean - 1)) < 0.25
    columns = dict(zip(["id", "Mvir", "c", "N_gal"], table.T, strict=True))
    np.testing.assert_allclose(model.predict(columns), np.loadtxt(printed), rtol=1e-3)


def test_galaxy_counts_need_the_units_they_learnt(tmp_path):
    table = np.c_[np.arange(1, 31), np.arange(30)]
    for name, unit in {"a": "Msun", "b": "1e10 Msun"}.items():
        np.savetxt(tmp_path / name, table, header=f"mass [{unit}] n_gal")
    with pytest.raises(UserError, match="learnt from msun"):
        fit_galaxy_counts(tmp_path / "a").predict(tmp_path / "b")
