"""Python's arrays as datasets. Those of h5py, Zarr, Dask and xarray are read tile by tile."""

import math
from math import prod
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType, cut
from wincli.errors import UsageError, WincliError
from wincli.formats.container import Entry
from wincli.formats.netcdf.fills import implied_marker
from wincli.formats.strings import FixedWidth
from wincli.geometry.boxes import Box, Layout, Shape, slices, whole
from wincli.metadata.dataset import Dataset, Encoding, Variable
from wincli.metadata.decoding import (
    DECODING_ATTRIBUTES,
    MARKER_ATTRIBUTES,
    PACKING_ATTRIBUTES,
    RANGE_ATTRIBUTES,
    resolve_decoding,
)
from wincli.metadata.keys import only_keys, without_keys
from wincli.metadata.references import REFERENCES
from wincli.sources import MemoryArray, Source, Stored

_LAZY_LIBRARIES = ("h5py", "zarr", "dask", "xarray")


class _Sliced(Stored):
    def __init__(self, x: Any, chunks: Shape | None, budget: int, shape: Shape, dtype: DType) -> None:
        self.x, self.dtype = x, dtype
        # The library copes with a chunk that is too large to plan for.
        is_usable = chunks and all(chunks) and prod(chunks) * dtype.itemsize <= budget // 8
        self.layout = Layout(shape, dtype.itemsize, chunks if is_usable else None)

    def read_cells(self, box: Box) -> Array:
        rank = len(self.x.shape)  # an HDF5 array type adds axes
        values = _unmasked(self.x[slices(box[:rank])])
        return cut(values, whole(values.shape[:rank]) + box[rank:]).astype(self.dtype, copy=False)


def _library(x: Any) -> str | None:
    packages = (kind.__module__.partition(".")[0] for kind in type(x).__mro__)
    return next((package for package in packages if package in _LAZY_LIBRARIES), None)


def is_lazy(x: Any) -> bool:
    return _library(x) is not None


def as_dataset(x: Any, label: str, budget: int) -> Dataset:
    library = _library(x)
    if library and not hasattr(x, "dtype"):
        raise UsageError(f"{type(x).__name__} holds several arrays. Give one of them, or the file's address.")
    if library == "h5py" and hasattr(x, "attrs"):
        return _of_h5py(x, label, budget)
    if library == "zarr":
        from wincli.formats.zarr.catalogue import describe
        from wincli.formats.zarr.stores import checked

        return Dataset((_of_entry(checked(x), describe(x, x.basename), label, budget),))
    if library == "xarray":
        return _of_xarray(x, label, budget)
    if library == "dask" and hasattr(x, "chunksize") and not math.isnan(x.size):
        return Dataset((Variable.plain(_Sliced(x, x.chunksize, budget, x.shape, x.dtype), label=label),))
    return Dataset((Variable.plain(_held(_unmasked(x, label)), label=label),))


def _unmasked(x: Any, label: str = "the array") -> Array:
    # NumPy would take the bare values of each array in a list.
    for one in x if isinstance(x, list | tuple) and x and hasattr(x[0], "shape") else ():
        if isinstance(one, np.ma.MaskedArray):
            _unmasked(one, label)
        elif set(DECODING_ATTRIBUTES) & set(getattr(one, "attrs", ())):
            notices.warn("The markers and packing of the arrays in a list are ignored. Add stack=True.")
    values = np.asanyarray(x.compute() if _library(x) == "dask" else x)
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise UsageError(
            f"The mask of {label} would be ignored. Pass its .filled(VALUE), and nodata=VALUE to reduce."
        )
    return np.asarray(values)


def _of_entry(x: Any, entry: Entry, label: str, budget: int) -> Variable:
    if entry.problem or entry.dtype is None:
        raise WincliError(f"{label.capitalize()} is {entry.problem}.")
    shape = (*x.shape, *entry.shape[len(x.shape) :])
    array: Source = _Sliced(
        x, entry.encoding.chunks, budget, shape, entry.dtype if not x.dtype.names else x.dtype
    )
    dims = entry.dims or (None,) * len(shape)
    array = FixedWidth(array) if array.dtype.kind in "OT" else array
    return Variable(
        array, entry.base_name, dims, entry.attributes, entry.encoding._replace(has_dims=any(dims)), label
    )


def _of_h5py(x: Any, label: str, budget: int) -> Dataset:
    from wincli.formats.hdf5.access import Names
    from wincli.formats.hdf5.headers import describe

    names = Names()
    entry, coordinates = describe(x, x.name or "", names), []
    for dim, size, path in zip(entry.dims, x.shape or (), entry.scales, strict=False):
        scale = describe(x.file[path], path, names) if path else None
        if scale and not scale.problem and scale.shape == (size,):
            coordinates.append(_of_entry(x.file[path], scale._replace(dims=(dim,)), path or "", budget))
    return Dataset((_of_entry(x, entry, label, budget),), tuple(coordinates))


def _of_xarray(x: Any, label: str, budget: int) -> Dataset:
    dims, stored = tuple(map(str, x.dims)), x.encoding.get("preferred_chunks") or {}
    chunks = tuple(map(max, x.chunks)) if x.chunks else tuple(stored.get(dim, 0) for dim in dims)
    attributes = only_keys(x.encoding, *REFERENCES) | x.attrs
    if x.dtype.kind == "f" and any(x.encoding.get(key) is not None for key in MARKER_ATTRIBUTES):
        attributes["_FillValue"] = x.dtype.type(np.nan)  # xarray has put that in the marker's place
    if only_keys(x.encoding, "scale_factor", "add_offset") and only_keys(attributes, *RANGE_ATTRIBUTES):
        # The values may have been changed since they were unpacked, which keeps the encoding.
        notices.warn(
            f"The valid range of {label} is not applied, since xarray has unpacked it. Give the file's "
            "address, or open it with mask_and_scale=False."
        )
        attributes = without_keys(attributes, *RANGE_ATTRIBUTES)
    array: Source = _Sliced(getattr(x, "variable", x), chunks, budget, x.shape, x.dtype)
    array = _held(x) if x.dtype.hasobject else array
    name = str(getattr(x, "name", None) or "")
    encoding = Encoding(has_dims=True, default_fill=_default_fill(x))
    coordinates = tuple(
        _coordinate(str(key), one) for key, one in getattr(x, "coords", {}).items() if key != name
    )
    return Dataset((Variable(array, name, dims, attributes, encoding, label),), coordinates)


def _default_fill(x: Any) -> Any:
    """NetCDF's, which xarray unpacks like any value. Only its NetCDF engines note a variable's source."""
    stored, packing = np.dtype(x.encoding.get("dtype", x.dtype)), only_keys(x.encoding, *PACKING_ATTRIBUTES)
    if "source" not in x.encoding or x.dtype.kind != "f" or not (packing or stored == x.dtype):
        return None
    with notices.muted():
        fill, decoding = implied_marker(stored, x.attrs | x.encoding), resolve_decoding(stored, packing)
    return None if fill is None else decoding.decode(np.array([fill]))[0][0]


def _held(x: Any) -> MemoryArray:
    values = np.asarray(x).view()
    values.flags.writeable = False
    return MemoryArray(values)


def _coordinate(name: str, given: Any) -> Variable:
    values, attributes = np.asarray(given), dict(given.attrs)
    if values.dtype == object and values.size and hasattr(first := values.flat[0], "calendar"):
        import cftime

        unit = "microseconds" if any(date.microsecond for date in values.flat) else "seconds"
        # The file's own units, if they hold these dates exactly.
        for units in filter(None, (given.encoding.get("units"), f"{unit} since 1970-01-01")):
            counts = cftime.date2num(values, units, first.calendar)
            if np.all(cftime.num2date(counts, units, first.calendar) == values):
                break
        values, attributes = counts, attributes | {"units": units, "calendar": first.calendar}
    elif values.dtype == object:
        values = np.array(
            [one.decode() if isinstance(one, bytes) else str(one) for one in values.flat], str
        ).reshape(values.shape)
    elif values.dtype.kind == "M" and np.array_equal(values.astype("M8[s]"), values, equal_nan=True):
        values = values.astype("M8[s]")  # CDO and netCDF4 know no nanoseconds
    return Variable(_held(values), name, tuple(map(str, given.dims)), attributes, label=name)
