import json

import h5py
import numpy as np
import pytest

from hpcosmo import UserError, open_snapshot, simulate
from hpcosmo.halos.catalogue import read_catalogue
from hpcosmo.halos.clusters.masses import load_mass_model
from hpcosmo.halos.clusters.members import read_members
from hpcosmo.halos.clusters.observing import Survey, observe
from hpcosmo.halos.clusters.weighing import weigh_clusters
from hpcosmo.halos.occupation import fit_occupation
from hpcosmo.snapshots.gadget_hdf5 import write
from tests.support import hpcosmo, refusal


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
    ],
)
def test_bad_tables(tmp_path, text, cause):
    (path := tmp_path / "table.txt").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_members(path, None, None)


def test_real_clusters_and_halos(data, model, tmp_path):
    members = read_members(data / "clusters/rcausticmass_sample_data.txt", "Mpc", 0.7)
    records = weigh_clusters(load_mass_model(model), members)
    assert sorted(one["cluster"] for one in records) == list("12345")
    assert all(13.5 < one["log10_mass"] < 15.3 for one in records)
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
    model = fit_occupation(path, None, [])
    assert model.properties == ["Mvir", "c"]
    assert model.rms_error < 1.4 * np.sqrt(mean.mean()) < model.rms_error_of_mean / 2
    printed = hpcosmo("clusters", "galaxies", path, "--apply", path).stdout.splitlines()
    assert np.median(np.abs(np.loadtxt(printed) / mean - 1)) < 0.25
