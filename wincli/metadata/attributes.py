"""Which attributes still hold for a result."""

import re
from collections.abc import Container, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from wincli.arrays import DType
from wincli.errors import WincliError
from wincli.metadata.decoding import (
    DECODING_ATTRIBUTES,
    MARKER_ATTRIBUTES,
    RANGE_ATTRIBUTES,
    as_meant,
    numbers_of,
)
from wincli.metadata.keys import counts_since_a_date, without_keys
from wincli.wording import without_secrets

_ABOUT_STORED_VALUES = {
    *DECODING_ATTRIBUTES,
    *("actual_range", "_ChunkSizes", "_ChunkSize", "target"),
    *("MATLAB_class", "MATLAB_int_decode", "CLASS", "FLAVOR", "VERSION", "IMAGE_MINMAXRANGE"),
}
CATEGORIES = {"flag_values", "flag_masks", "flag_meanings"}
_ABOUT_THE_QUANTITY = {"standard_name", "calendar", "omero", *CATEGORIES}
_NO_LONGER_TRUE = {
    "cell": set(),
    "value": CATEGORIES,
    "spread": _ABOUT_THE_QUANTITY,
    "other units": _ABOUT_THE_QUANTITY | {"units", "unit"},
    "number": _ABOUT_THE_QUANTITY | {"units", "unit", "long_name", "cell_methods"},
}
# These say how a file is laid out, which a new file is not.
_ABOUT_THE_FILE = re.compile(
    r"_NCProperties|_nc3_strict|_Netcdf4\w+|multiscales|ome|omero|bioformats2raw\..*|Imaris\w+|DataSet\w*DirectoryName"
    r"|ThumbnailDirectoryName|NumberOfDataSets|PYTABLES_FORMAT_VERSION|CLASS|VERSION|HDF5_Version|h5py_version"
)


def reduced_attributes(attributes: Mapping[str, Any], yields: str) -> dict[str, Any]:
    dropped = _ABOUT_STORED_VALUES | _NO_LONGER_TRUE[yields]
    kept = without_keys(attributes, *dropped)
    if yields != "cell" and str(kept.get("standard_name")).endswith("_flag"):
        del kept["standard_name"]
    if yields not in ("cell", "value") and counts_since_a_date(kept):
        del kept["units"]  # a sum or spread of dates is no date
    # xarray's note of the type to decode to, which would turn a mean of 0.5 into True.
    if "dtype" in kept and (yields != "cell" if str(kept["dtype"]) == "bool" else "units" not in kept):
        del kept["dtype"]
    return kept


def with_cell_method(
    attributes: Mapping[str, Any], names: Sequence[str | None], method: str | None
) -> dict[str, Any]:
    """For a reduction along axes of these names, if they have names and CF has a word for it."""
    if not (method and names and all(name and re.fullmatch(r"[^\s:]+", name) for name in names)):
        return dict(attributes)
    newest = " ".join([*(f"{name}:" for name in names), method])
    return {**attributes, "cell_methods": f"{attributes.get('cell_methods', '')} {newest}".strip()}


def last_cell_method(attributes: Mapping[str, Any], names: Container[object]) -> str | None:
    """Return what `cell_methods` says was last done along an axis that has one of these names."""
    text = re.sub(r"\(.*?\)", " ", str(attributes.get("cell_methods", "")))
    entries = re.findall(r"((?:[^\s:]+\s*:\s*)+)([^\s:]+)", text)
    methods = [method for axes, method in entries if any(axis.strip() in names for axis in axes.split(":"))]
    return methods[-1].lower() if methods else None


def portable(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a group that hold in another file."""
    return {name: value for name, value in attributes.items() if not _ABOUT_THE_FILE.fullmatch(name)}


def declared_markers(attributes: Mapping[str, Any], dtype: DType, *names: str) -> list[Any]:
    """The distinct values of this type that the named attributes, or else all, mark as missing."""
    numbers: list[Any] = []
    for name in (names or MARKER_ATTRIBUTES) if dtype.kind in "biufc" else ():
        with suppress(WincliError):
            numbers += list(numbers_of(attributes, name))
    return list({str(marker): marker for one in numbers for marker in as_meant(one, dtype)}.values())


def split_marker(attributes: Mapping[str, Any], dtype: DType) -> tuple[dict[str, Any], Any]:
    """The other attributes, and _FillValue in the array's type: NetCDF and Zarr keep it apart."""
    others, fills = without_keys(attributes, "_FillValue"), declared_markers(attributes, dtype, "_FillValue")
    if fills[1:]:
        others["missing_value"] = np.array(declared_markers(attributes, dtype)[1:])
    return others, next(iter(fills), None)


def with_wide_floats(attributes: Mapping[str, Any], dtype: DType) -> dict[str, Any]:
    """For JSON, where a float32 marker or range would no longer show what it was rounded from."""
    wide = dict(attributes)
    for name in {"missing_value", *RANGE_ATTRIBUTES} & set(attributes):
        values = np.ravel(attributes[name])
        if values.dtype.kind == dtype.kind == "f" and values.dtype.itemsize < dtype.itemsize:
            is_range = name in RANGE_ATTRIBUTES
            wide[name] = np.array(
                values.astype(str) if is_range else declared_markers(attributes, dtype, name), float
            )
    return wide


def history_line(command: str) -> str:
    from time import gmtime, strftime

    return f"{strftime('%Y-%m-%dT%H:%M:%SZ', gmtime())}: {without_secrets(command)}"


def with_history(attributes: Mapping[str, Any], line: str) -> dict[str, Any]:
    """The newest line goes first, as CDO and NCO write it."""
    return {**attributes, "history": f"{line}\n{attributes.get('history', '')}".strip()}
