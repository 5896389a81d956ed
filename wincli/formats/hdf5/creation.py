"""Creating and deleting HDF5 datasets, with their attributes and dimension scales."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import h5py
import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.formats.hdf5.writers import dataset_options
from wincli.metadata.dataset import Dataset, Variable


def delete(file: h5py.File, names: Sequence[str]) -> None:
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


def create_datasets(
    file: h5py.File, dataset: Dataset, fresh: Sequence[Variable], stored_dtype: Callable[[DType], DType]
) -> None:
    """Empty ones for the `fresh` members of the dataset. The file has its other coordinates."""
    for variable in fresh:
        dtype, options = stored_dtype(variable.array.dtype), dataset_options(variable.encoding)
        settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        if not variable.encoding.chunks and not dtype.hasobject:
            # Space is set aside now, unfilled, so that the workers can write straight into it.
            settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            options = {"fill_time": "never"}
        if variable.encoding.chunks and not dataset.unlimited.isdisjoint(variable.dims):
            sizes = zip(variable.dims, variable.array.shape, strict=True)
            options["maxshape"] = tuple(None if dim in dataset.unlimited else size for dim, size in sizes)
        made = file.create_dataset(variable.name, variable.array.shape, dtype, dcpl=settings, **options)
        set_attributes(made.attrs, variable.attributes)
    for variable in fresh:
        made = file[variable.name]
        for dimension, dim in zip(made.dims, variable.dims, strict=True):
            axis = dataset.axis_coordinate(variable, dim)
            if axis and not file[axis.name].is_scale:
                file[axis.name].make_scale(dim)
            if dim and not made.is_scale:
                dimension.label = dim
                if axis:
                    dimension.attach_scale(file[axis.name])


def set_attributes(
    target: Any, attributes: Mapping[str, Any], adapted: Callable[[Any], Any] = lambda value: value
) -> None:
    for key, value in attributes.items():
        try:
            target[key] = adapted(_storable(value))
        except Exception:  # h5py and h5netcdf each have many ways to refuse a name or a type
            notices.warn(f"The attribute {key} is left out: this format has no place for it.")


def _storable(value: Any) -> str | list[str] | Array:
    if isinstance(value, str):
        return value
    try:
        array = np.asarray(value)
    except ValueError:
        array = np.array(None)
    if array.dtype.hasobject:
        import json

        return json.dumps(value)  # a nested attribute of Zarr
    return list(array.ravel().tolist()) if array.dtype.kind == "U" else array
