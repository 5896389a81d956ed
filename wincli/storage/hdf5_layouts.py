"""Creating an empty dataset with its dimensions, attributes and coordinates, as HDF5 or NetCDF-4."""

import posixpath
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import h5py
import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.errors import UsageError
from wincli.geometry.boxes import Shape, slices
from wincli.metadata.attributes import split_marker, with_links_to
from wincli.metadata.times import as_counts
from wincli.metadata.variable import Encoding, Metadata, Variable
from wincli.storage import netcdf_numbers

ZSTD = 32015


def dataset_options(encoding: Encoding) -> dict[str, Any]:
    options: dict[str, Any] = (
        {"chunks": encoding.chunks, "shuffle": encoding.shuffle} if encoding.chunks else {}
    )
    if encoding.compression == "zstd":
        return {**options, "compression": ZSTD, "compression_opts": (encoding.level,)}
    if encoding.compression:
        return {**options, "compression": encoding.compression, "compression_opts": encoding.level}
    return options


def hdf5_dtype(dtype: DType, netcdf: bool) -> DType:
    if dtype.kind == "U" or (netcdf and dtype.kind == "S" and dtype.itemsize > 1):
        return h5py.string_dtype()  # type: ignore[no-any-return]
    if netcdf:
        if dtype.kind not in "biufS" or dtype.itemsize > 8:
            raise UsageError(f"NetCDF has no type for {dtype.name}. Write .h5 or .npy instead.")
        return np.dtype({"b1": "i1", "f2": "f4"}.get(dtype.str[1:], dtype.str[1:]))
    try:
        h5py.h5t.py_create(dtype, logical=True)
    except TypeError:
        raise UsageError(f"HDF5 has no type for {dtype}. Write .npy instead.") from None
    return dtype


def with_storable_coordinates(meta: Metadata, netcdf: bool) -> Metadata:
    kept = []
    for coordinate in map(as_counts, meta.coordinates):
        try:
            hdf5_dtype(coordinate.array.dtype, netcdf)
            kept.append(coordinate)
        except UsageError:
            notices.warn(
                f"The coordinate {coordinate.meta.name} is left out: "
                f"this format has no type for {coordinate.array.dtype.name}."
            )
    names = [one.meta.name for one in kept]
    return meta._replace(coordinates=tuple(kept), attributes=with_links_to(meta.attributes, names))


def storable(values: Array, dtype: DType) -> Array:
    if values.dtype.kind == "U":
        values = np.strings.encode(values, "utf-8", "surrogateescape")
    return values.astype(dtype, copy=False)


def delete(file: h5py.File, names: list[str]) -> None:
    for name in names:
        dataset = file.get(name) if isinstance(file.get(name, getlink=True), h5py.HardLink) else None
        if isinstance(dataset, h5py.Dataset) and "DIMENSION_LIST" in dataset.attrs:
            # Or the scales would keep a reference to nothing.
            for dimension in dataset.dims:
                with suppress(RuntimeError, KeyError, ValueError):
                    for scale in dimension.values():
                        dimension.detach_scale(scale)
    for name in names:
        del file[name]


def create_plain(file: h5py.File, shape: Shape, dtype: DType, meta: Metadata, fresh: list[Variable]) -> None:
    group = file.require_group(posixpath.dirname(meta.name or "/"))
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    if not meta.encoding.chunks and not dtype.hasobject:
        # Space is set aside now, unfilled, so that the workers can write straight into it.
        settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    options = (
        {"fill_time": "never"}
        if not meta.encoding.chunks and not dtype.hasobject
        else dataset_options(meta.encoding)
    )
    made = [(file.create_dataset(meta.name, shape, dtype, dcpl=settings, **options), meta)]
    for coordinate in fresh:
        array = coordinate.array
        made.append(
            (
                group.create_dataset(coordinate.meta.name, array.shape, hdf5_dtype(array.dtype, False)),
                coordinate.meta,
            )
        )
        _fill(made[-1][0], coordinate)
    scales = {one.meta.dims[0]: group[one.meta.name] for one in meta.coordinates if _is_axis(one, meta)}
    for dim, scale in scales.items():
        if not scale.is_scale:
            scale.make_scale(dim)
    for dataset, described in made:
        _set_attributes(dataset.attrs, described.attributes, netcdf=False)
        for dimension, dim in zip(dataset.dims, described.dims, strict=False):
            if dim and not dataset.is_scale:
                dimension.label = dim
                if dim in scales:
                    dimension.attach_scale(scales[dim])


def _is_axis(coordinate: Variable, meta: Metadata) -> bool:
    """Whether it is the scale of its dimension, rather than an auxiliary coordinate."""
    named = str(meta.attributes.get("coordinates", "")).split()
    return len(coordinate.meta.dims) == 1 and (
        coordinate.meta.name in coordinate.meta.dims or coordinate.meta.name not in named
    )


def check_classic_model(file: h5py.File, dtype: DType, coordinates: tuple[Variable, ...]) -> None:
    needs = [(dtype, "Use --dtype int32 or float64, or write")]
    needs += [
        (one.array.dtype, f"The coordinate {one.meta.name} has that type, so write") for one in coordinates
    ]
    for needed, remedy in needs if netcdf_numbers.CLASSIC in file.attrs else ():
        if hdf5_dtype(needed, netcdf=True).str[1:] not in ("i1", "i2", "i4", "f4", "f8", "S1"):
            raise UsageError(
                f"The output is a classic-model NetCDF file, which has no type for {needed.name}. "
                f"{remedy} to a new file."
            )


def create_netcdf(
    file: h5py.File, dtype: DType, meta: Metadata, fresh: list[Variable], sizes: Mapping[str, int]
) -> None:
    import h5netcdf

    with h5netcdf.File(file, "a", phony_dims="sort") as root:
        group = root
        *parents, name = str(meta.name).strip("/").split("/")
        for parent in parents:
            group = group.groups[parent] if parent in group.groups else group.create_group(parent)
        for dim, size in sizes.items():
            if dim not in group.dimensions:
                group.dimensions[dim] = size
        for coordinate in fresh:
            _create_variable(
                group,
                str(coordinate.meta.name),
                hdf5_dtype(coordinate.array.dtype, True),
                coordinate.meta._replace(encoding=Encoding()),
            )
        _create_variable(group, name, dtype, meta)
        newest = str(meta.attributes.get("history", "")).partition("\n")[0]
        history = f"{newest}\n{root.attrs.get('history', '')}".strip()
        _set_attributes(root.attrs, {"history": history}, netcdf=True)
    for coordinate in fresh:
        _fill(file[posixpath.join("/", *parents, str(coordinate.meta.name))], coordinate)
    netcdf_numbers.close_gaps(file)


def _create_variable(group: Any, name: str, dtype: DType, meta: Metadata) -> None:
    attributes, marker = split_marker(meta.attributes, dtype)
    variable = group.create_variable(
        name, meta.dims, dtype, fillvalue=marker, **dataset_options(meta.encoding)
    )
    _set_attributes(variable.attrs, attributes, netcdf=True)


def _fill(dataset: h5py.Dataset, coordinate: Variable) -> None:
    for box, values in coordinate.array.slabs():
        dataset[slices(box)] = storable(values, dataset.dtype)


def _set_attributes(target: Any, attributes: Mapping[str, Any], netcdf: bool) -> None:
    for key, value in attributes.items():
        try:
            target[key] = _attribute(value, netcdf)
        except Exception:  # h5py and h5netcdf each have many ways to refuse a name or a type
            notices.warn(f"The attribute {key} is left out: this format has no place for it.")


def _attribute(value: Any, netcdf: bool) -> Any:
    if isinstance(value, str):
        # Fixed-length text is NetCDF's `char`, the only kind that older tools read.
        return np.bytes_(value) if netcdf and value and value.isascii() else value
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.hasobject:
        import json

        return json.dumps(value)  # a nested attribute of Zarr
    if array.dtype.kind == "U":
        return array.ravel().tolist()
    return array.astype(hdf5_dtype(array.dtype, netcdf)).ravel() if netcdf else array
