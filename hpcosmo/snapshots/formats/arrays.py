"""Plain arrays in .npy, .npz and HDF5 files: positions or ready-made grids, with no header."""

import re
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.lib import format as npy

from hpcosmo.core.errors import UserError, suggest
from hpcosmo.core.text_table import plain_name
from hpcosmo.snapshots.contents import DARK_MATTER, Block, Contents, ReadyGrids
from hpcosmo.snapshots.hdf5 import open_hdf5, row_reader

_POSITION_NAMES = ("pos", "position", "positions", "coordinates", "coords", "x", "xyz")
_QUIJOTE_GRID = re.compile(r"df_\w+_\d+_(NGP|CIC|TSC|PCS)_z=", re.IGNORECASE)
_REDSHIFT_IN_NAME = re.compile(r"_z=(\d+(\.\d+)?)")


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Any], np.ndarray]  # takes a numpy index


def read_npy(path: Path) -> Contents:
    mapped = np.load(path, mmap_mode="r")

    def read(index: Any) -> np.ndarray:
        # Mapped afresh each time, so that pages already read do not stay in memory.
        return np.asarray(np.load(path, mmap_mode="r")[index])

    return _interpret("npy", path, Array(mapped.shape, mapped.dtype, read))


def read_npz(path: Path, wanted: str | None) -> Contents:
    archive = zipfile.ZipFile(path)  # stays open for as long as its readers live
    names = [name for name in archive.namelist() if name.endswith(".npy")]
    arrays = {name[:-4]: _zipped(path, archive, name) for name in names}
    return _interpret("npz", path, _choose(path, arrays, wanted))


def read_hdf5(path: Path, wanted: str | None) -> Contents:
    arrays = {}

    def note(name: str, item: object) -> None:
        if isinstance(item, h5py.Dataset) and item.shape:
            arrays[name] = Array(item.shape, item.dtype, row_reader(path, name))

    with open_hdf5(path) as file:
        if "format_version" in file.attrs and "density" in file:
            raise UserError(f"{path}: is an hpcosmo dataset, not a snapshot; give it to 'train'")
        file.visititems(note)
    return _interpret("hdf5", path, _choose(path, arrays, wanted and wanted.lstrip("/")))


def _zipped(path: Path, archive: zipfile.ZipFile, name: str) -> Array:
    """A member of an .npz file. Positions stream from it even if it is compressed."""
    member = archive.open(name)
    major, _ = npy.read_magic(member)
    read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(member)
    start = member.tell()
    stream = cache(lambda _: archive.open(name))  # one an axis, so each only moves forward

    def values(which: int, first: int, count: int) -> np.ndarray:
        stream(which).seek(start + first * dtype.itemsize)
        return np.frombuffer(stream(which).read(count * dtype.itemsize), dtype, count)

    def read(index: Any) -> np.ndarray:
        if len(shape) != 2:
            return np.load(path)[name][index]
        long_axis = int(shape[1] != 3)
        total = shape[long_axis]
        first, last, _ = index[long_axis].indices(total)
        if bool(long_axis) == fortran:  # x, y and z are interleaved
            rows = values(0, 3 * first, 3 * (last - first)).reshape(-1, 3)
        else:
            rows = np.stack([values(n, n * total + first, last - first) for n in range(3)], axis=1)
        return rows.T if long_axis else rows

    return Array(shape, dtype, read)


def _is_positions(array: Array) -> bool:
    return len(array.shape) == 2 and 3 in array.shape


def _is_grids(array: Array) -> bool:
    return len(array.shape) in (3, 4) and len(set(array.shape[-3:])) == 1


def _choose(path: Path, arrays: dict[str, Array], wanted: str | None) -> Array:
    if wanted is not None:
        if wanted not in arrays:
            raise UserError(f"{path}: has no array '{wanted}'; {suggest(wanted, arrays)}")
        return arrays[wanted]
    usable = [name for name, array in arrays.items() if _is_positions(array) or _is_grids(array)]
    named = [name for name in usable if plain_name(name.split("/")[-1]) in _POSITION_NAMES]
    for names in (usable, named):
        if len(names) == 1:
            return arrays[names[0]]
    if not usable:
        raise UserError(f"{path}: holds neither (n, 3) positions nor a cubic grid")
    raise UserError(f"{path}: holds several arrays; pick one of {', '.join(usable)} with --array")


def _interpret(name: str, path: Path, array: Array) -> Contents:
    shape, dtype, read = array
    if dtype.kind not in "fiu" or not (_is_positions(array) or _is_grids(array)):
        raise UserError(
            f"{path}: holds {dtype} of shape {shape}; save positions as (n, 3) numbers, "
            "or a grid as (n, n, n)"
        )
    everything = slice(None)
    if _is_positions(array):
        if shape[1] == 3:
            block = Block(path, DARK_MATTER, shape[0], lambda rows: read((rows, everything)))
        else:
            block = Block(path, DARK_MATTER, shape[1], lambda rows: read((everything, rows)).T)
        return Contents(name, [path], [block], length_unit=1.0)
    scheme, redshift = _QUIJOTE_GRID.match(path.name), _REDSHIFT_IN_NAME.search(path.name)
    grids = ReadyGrids(
        size=shape[-1],
        count=shape[0] if len(shape) == 4 else 1,
        planes=lambda index, planes: read((index, planes) if len(shape) == 4 else planes),
        scheme=scheme and scheme[1].lower(),
    )
    parameters = {"redshift": float(redshift[1])} if redshift else {}
    return Contents(f"{name}-grid", [path], [], parameters=parameters, grids=grids)
