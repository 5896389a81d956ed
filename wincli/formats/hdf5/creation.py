"""Creating and deleting HDF5 datasets, with their attributes and dimension scales."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import h5py
import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.conventions.stored import StoredArray, StoredDataset
from wincli.formats.hdf5.headers import BARE_SCALE_NAME
from wincli.formats.hdf5.writers import placed_options

_USERS, _MANY_USERS = "REFERENCE_LIST", 1000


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


class BackReferences(ExitStack):
    """Keeps the lists in which dimension scales name their users short, until the block ends.

    HDF5 rewrites such a list for each new user and h5netcdf opens all on it, at the square of their number.
    """

    def __init__(self) -> None:
        super().__init__()
        self.held: dict[h5py.Dataset, list[Array]] = defaultdict(list)
        self.callback(self._restore)

    def shorten(self, scale: h5py.Dataset) -> None:
        """Leave only the last user on the list, by which h5netcdf knows an unlimited dimension's length."""
        if len(users := scale.attrs.get(_USERS, ())) > 1:
            self.held[scale].append(users[:-1])
            scale.attrs[_USERS] = users[-1:]

    def _restore(self) -> None:
        for scale, parts in self.held.items():
            last = scale.attrs[_USERS]
            scale.attrs[_USERS] = np.concatenate([*parts, last], dtype=last.dtype)


def create_datasets(
    file: h5py.File,
    dataset: StoredDataset,
    fresh: Sequence[StoredArray],
    stored_dtype: Callable[[DType], DType],
) -> None:
    """Empty ones for the `fresh` members of the dataset. The file has its other coordinates."""
    coordinates = {one.name for one in dataset.coordinates}
    for variable in fresh:
        dtype = stored_dtype(variable.array.dtype)
        options = placed_options(variable, dtype, dataset.unlimited)
        if variable.encoding.chunks and not dataset.unlimited.isdisjoint(variable.dims):
            sizes = zip(variable.dims, variable.array.shape, strict=True)
            options["maxshape"] = tuple(None if dim in dataset.unlimited else size for dim, size in sizes)
        if len(dataset.variables) > _MANY_USERS and variable.name in coordinates:
            options["track_order"] = True  # which lifts the limit of 64 KiB on a scale's list of users
        made = file.create_dataset(variable.name, variable.array.shape, dtype, **options)
        set_attributes(made.attrs, variable.attributes)
    with BackReferences() as references:
        for variable in fresh:
            made = file[variable.name]
            has_scales = all(variable.dims) and any(
                dataset.axis_coordinate(variable, dim) for dim in variable.dims
            )
            for dimension, dim, size in zip(made.dims, variable.dims, variable.array.shape, strict=True):
                axis = dataset.axis_coordinate(variable, dim)
                if axis and not file[axis.name].is_scale:
                    file[axis.name].make_scale(dim)
                if dim and not made.is_scale:
                    dimension.label = dim
                    scale = (
                        file[axis.name]
                        if axis
                        else _bare_dimension(made.parent, dim, size)
                        if has_scales
                        else None
                    )
                    if scale is not None:
                        dimension.attach_scale(scale)
                        references.shorten(scale)


def _bare_dimension(group: h5py.Group, name: str, size: int) -> h5py.Dataset | None:
    """Return a scale without values for an axis.

    NetCDF opens no file in which only some axes of an array have one.
    """
    if name not in group and "/" not in name:
        group.create_dataset(name, (size,), ">f4", track_order=True).make_scale(
            f"{BARE_SCALE_NAME}.{size:10}"
        )
    found = group.get(name)
    is_bare = (
        isinstance(found, h5py.Dataset)
        and found.is_scale
        and BARE_SCALE_NAME.encode() in found.attrs.get("NAME", b"")
    )
    return found if is_bare and found.shape == (size,) else None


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
