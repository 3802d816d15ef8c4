"""Snapshots written straight from the formats' descriptions, sharing no code with the readers."""

import struct
from dataclasses import dataclass

import h5py
import numpy as np

BOX, OMEGA_M, H, REDSHIFT = 50.0, 0.3, 0.7, 1.0
MEGAPARSEC = 3.0856775814913673e24


@dataclass
class Sample:
    """Dark matter and a little gas, in Mpc/h, peculiar km/s and 10¹⁰ M☉/h."""

    positions: dict
    velocities: dict
    masses: dict
    omega_m: float = OMEGA_M

    @classmethod
    def random(cls, seed=0, dark=600, gas=100, omega_m=OMEGA_M):
        rng, counts = np.random.default_rng(seed), {0: gas, 1: dark}
        matter = omega_m * 27.7536627 * BOX**3
        shares = rng.uniform(1, 2, gas)
        return cls(
            {kind: rng.uniform(0, BOX, (count, 3)) for kind, count in counts.items()},
            {kind: rng.normal(0, 300, (count, 3)) for kind, count in counts.items()},
            {0: 0.15 * matter * shares / shares.sum(), 1: (0.85 if gas else 1) * matter / dark},
            omega_m,
        )

    def counts(self):
        return [len(self.positions.get(kind, ())) for kind in range(6)]

    def split(self, files):
        """Rows by type for each file. The first of several has no dark matter."""
        gas, dark = (np.arange(count) for count in self.counts()[:2])
        darks = [dark[:0], *np.array_split(dark, files - 1)] if files > 1 else [dark]
        return [
            dict(enumerate(rows)) for rows in zip(np.array_split(gas, files), darks, strict=True)
        ]


def part_path(stem, number, files, suffix=""):
    stem.parent.mkdir(parents=True, exist_ok=True)
    return stem.with_name(stem.name + (f".{number}" if files > 1 else "") + suffix)


def gadget_header(order, counts, totals, dark_mass, files, box, omega_m=OMEGA_M):
    return struct.pack(
        f"{order}6I6d2d2i6I2i4d2i6I64x",
        *(*counts, 0, dark_mass, 0, 0, 0, 0, 1 / (1 + REDSHIFT), REDSHIFT, 0, 0),
        *(*[total % 2**32 for total in totals], 0, files, box, omega_m, 1 - omega_m, H, 0, 0),
        *[total >> 32 for total in totals],
    )


def write_gadget(stem, sample, order="<", width=4, labelled=False, files=1, unit=1e-3, version=2):
    """`unit` is the file's length unit in Mpc/h; H stands for Mpc, with masses in 10¹⁰ M☉."""
    real, mass_unit = f"{order}f{width}", H if unit == H else 1
    dark_mass, box = sample.masses[1] / mass_unit, BOX / unit

    def record(content):
        return struct.pack(f"{order}I", len(content)).join([b"", content, b""])

    for number, rows in enumerate(sample.split(files)):
        counts = [len(rows[0]), len(rows[1]), 0, 0, 0, 0]
        header = gadget_header(
            order, counts, sample.counts(), dark_mass, files, box, sample.omega_m
        )
        if version == 4:
            fields = (*counts[:2], *sample.counts()[:2], 0, dark_mass, 0.5, REDSHIFT, box, files)
            header = struct.pack(f"{order}4q5di4x2q", *fields, 0, 0)
        positions, velocities = (
            np.concatenate([values[kind][rows[kind]] for kind in rows])
            for values in (sample.positions, sample.velocities)
        )
        blocks = {
            "HEAD": header,
            "POS ": (positions / unit).astype(real).tobytes(),
            "VEL ": (velocities * np.sqrt(1 + REDSHIFT)).astype(real).tobytes(),
            "ID  ": np.arange(len(positions), dtype=f"{order}u{width}").tobytes(),
            "MASS": (sample.masses[0][rows[0]] / mass_unit).astype(real).tobytes(),
        }
        with part_path(stem, number, files).open("wb") as file:
            for label, content in blocks.items():
                if content and labelled:
                    file.write(record(label.encode() + struct.pack(f"{order}I", len(content) + 8)))
                file.write(record(content) if content else b"")
    return part_path(stem, 0, files)


def write_hdf5(stem, sample, dialect="quijote", files=1, **compression):
    """Dialects: quijote (kpc/h, unstated), gadget4 (kpc, without h) and swift (Mpc)."""
    unit = {"quijote": 1e-3, "gadget4": 1e-3 * H, "swift": H}[dialect]
    swift = dialect == "swift"
    for number, rows in enumerate(sample.split(files)):
        with h5py.File(part_path(stem, number, files, ".hdf5"), "w") as file:
            header = file.create_group("Header").attrs
            header.update(NumPart_Total=np.uint32(sample.counts()), NumFilesPerSnapshot=files)
            header.update(BoxSize=[BOX / unit] * (3 if swift else 1), Redshift=[REDSHIFT])
            header["MassTable"] = [0, 0 if swift else sample.masses[1], 0, 0, 0, 0]
            if swift:
                header.update({"Scale-factor": [0.5], "Time": [0.006]})
                file.create_group("Cosmology").attrs.update(h=[H], Omega_m=[sample.omega_m])
                units = file.create_group("Units").attrs
                units["Unit length in cgs (U_L)"] = [MEGAPARSEC]
                units["Unit time in cgs (U_t)"] = [MEGAPARSEC / 1e5]
            elif dialect == "gadget4":
                parameters = file.create_group("Parameters").attrs
                parameters.update(Omega0=sample.omega_m, HubbleParam=1.0, Hubble=0.1 * H)
                parameters.update(UnitLength_in_cm=MEGAPARSEC / 1e3, UnitVelocity_in_cm_per_s=1e5)
            else:
                header.update(Omega0=sample.omega_m, HubbleParam=H)
            for kind, mine in rows.items():
                if len(mine):
                    group = file.create_group(f"PartType{kind}")
                    positions = sample.positions[kind][mine] / unit
                    group.create_dataset("Coordinates", data=positions, **compression)
                    stretch = 1 if swift else np.sqrt(1 + REDSHIFT)
                    group["Velocities"] = sample.velocities[kind][mine] * stretch
                    if swift or kind == 0:
                        masses = np.broadcast_to(sample.masses[kind], sample.counts()[kind])
                        group["Masses"] = masses[mine]
    return part_path(stem, 0, files, ".hdf5")


def write_virtual(stem, files):
    """SWIFT's one file that presents the dark matter of all the parts."""
    parts = [h5py.File(part_path(stem, number, files, ".hdf5")) for number in range(1, files)]
    with h5py.File(stem.with_name(stem.name + ".hdf5"), "w") as file:
        for name in ("Header", "Cosmology", "Units"):
            parts[0].copy(name, file)
        for name in ("PartType1/Coordinates", "PartType1/Masses"):
            edges = np.cumsum([0, *(len(part[name]) for part in parts)])
            layout = h5py.VirtualLayout((edges[-1], *parts[0][name].shape[1:]), float)
            for number, part in enumerate(parts):
                source = h5py.VirtualSource(
                    f"{stem.name}.{number + 1}.hdf5", name, part[name].shape
                )
                layout[edges[number] : edges[number + 1]] = source
            file.create_virtual_dataset(name, layout)
    for part in parts:
        part.close()


def write_bigfile(folder, sample, order="<", width=4, files=1):
    """As FastPM does."""
    write_attributes(
        folder / "Header",
        BoxSize=BOX,
        Time=0.5,
        Omega0=0.25,
        OmegaM=sample.omega_m,
        HubbleParam=H,
        UnitLength_in_cm=MEGAPARSEC,
        UsePeculiarVelocity=1,
        MassTable=[0.0, sample.masses[1]],
        TotNumPart=[0, sample.counts()[1]],
    )
    for name, values in {"Position": sample.positions[1], "Velocity": sample.velocities[1]}.items():
        write_column(folder / "1" / name, values.astype(f"{order}f{width}"), files)
    return folder


def write_attributes(folder, **attributes):
    folder.mkdir(parents=True)
    with (folder / "attr-v2").open("w") as file:
        for name, values in attributes.items():
            is_text = isinstance(values, str)
            array = np.frombuffer(values.encode(), "S1") if is_text else np.ravel(values)
            digits = array.tobytes().hex()
            print(name, array.dtype.str, len(array), digits, "#HUMANE [ ]", file=file)


def write_column(folder, values, files=1):
    folder.mkdir(parents=True)
    lines = [f"DTYPE: {values.dtype.str}", f"NMEMB: {values[0].size}", f"NFILE: {files}"]
    for number, rows in enumerate(np.array_split(values, files)):
        rows.tofile(folder / f"{number:06X}")
        lines.append(f"{number:06X}: {len(rows)} : 0 : 0")
    (folder / "header").write_text("\n".join(lines))


def write_groups(path, groups):
    """An HDF5 file: dicts are attributes, arrays are datasets, and pairs are datasets with both."""
    with h5py.File(path, "w") as file:
        for name, content in groups.items():
            if isinstance(content, dict):
                file.require_group(name).attrs.update(content)
            else:
                values, attributes = content if isinstance(content, tuple) else (content, {})
                file.create_dataset(name, data=values).attrs.update(attributes)
    return path


def growing_wave(redshift=49.0, side=8):
    """A lattice, and the displacement and peculiar velocity of one growing sine wave an axis."""
    a = 1 / (1 + redshift)
    lattice = (np.indices((side,) * 3).reshape(3, -1).T + 0.5) * BOX / side
    shift = 0.01 * np.sin(2 * np.pi * lattice / BOX)
    return lattice, shift, shift * a * 100 * np.sqrt(OMEGA_M / a**3)
