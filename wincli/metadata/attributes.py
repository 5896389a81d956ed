"""Which attributes still hold for a result."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from wincli.arrays import DType
from wincli.metadata.decoding import MARKER_ATTRIBUTES, PACKING_ATTRIBUTES
from wincli.reducers.numbers import fitted_marker

# These name other variables of the file.
LINK_ATTRIBUTES = ("coordinates", "bounds", "climatology", "grid_mapping")

_ABOUT_STORED_VALUES = {
    *MARKER_ATTRIBUTES,
    *PACKING_ATTRIBUTES,
    *("valid_range", "valid_min", "valid_max", "actual_range", "_ChunkSizes", "_ChunkSize"),
    *("ancillary_variables", "cell_measures", "formula_terms", "axes", "target"),
    *("MATLAB_class", "MATLAB_int_decode", "CLASS", "FLAVOR", "VERSION", "IMAGE_MINMAXRANGE"),
}
_ABOUT_THE_GRID = {"element_size_um", "resolution", "spacing", "voxel_size", "pixel_size", "GeoTransform"}
_ABOUT_THE_QUANTITY = {"standard_name", "flag_values", "flag_masks", "flag_meanings", "calendar"}
_NO_LONGER_TRUE = {
    "value": set(),
    "spread": _ABOUT_THE_QUANTITY,
    "other units": _ABOUT_THE_QUANTITY | {"units", "unit"},
    "number": _ABOUT_THE_QUANTITY | {"units", "unit", "long_name", "cell_methods"},
}


def reduced_attributes(attributes: Mapping[str, Any], yields: str, same_grid: bool) -> dict[str, Any]:
    dropped = _ABOUT_STORED_VALUES | _NO_LONGER_TRUE[yields] | (set() if same_grid else _ABOUT_THE_GRID)
    kept = {name: value for name, value in attributes.items() if name not in dropped}
    if yields != "value" and " since " in str(kept.get("units")):
        del kept["units"]  # a sum or spread of dates is no date
    # xarray's note of the type to decode to, which would turn a mean of 0.5 into True.
    if "dtype" in kept and (str(kept["dtype"]) == "bool" or "units" not in kept):
        del kept["dtype"]
    return kept


def split_marker(attributes: Mapping[str, Any], dtype: DType) -> tuple[dict[str, Any], Any]:
    """The other attributes, and _FillValue in the array's type: NetCDF and Zarr keep it apart."""
    others = dict(attributes)
    declared = np.ravel(others.pop("_FillValue", ()))
    is_number = declared.size and {declared.dtype.kind, dtype.kind} <= set("biufc")
    return others, fitted_marker(declared[0].item(), dtype) if is_number else None


def without_transform(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """For a grid mapping, whose GeoTransform would place a new grid where the old one lay."""
    return {name: value for name, value in attributes.items() if name != "GeoTransform"}


def linked_names(attributes: Mapping[str, Any]) -> list[str]:
    words = " ".join(str(attributes.get(name, "")) for name in LINK_ATTRIBUTES).replace(",", " ").split()
    return [word.removesuffix(":") for word in words]


def with_links_to(attributes: Mapping[str, Any], names: Collection[str | None]) -> dict[str, Any]:
    """Without mention of variables that the output lacks."""
    kept = dict(attributes)
    for link in set(LINK_ATTRIBUTES) & set(kept):
        words = [
            word for word in str(kept[link]).replace(",", " ").split() if word.removesuffix(":") in names
        ]
        if words:
            kept[link] = " ".join(words)
        else:
            del kept[link]
    return kept


def with_links_renamed(attributes: Mapping[str, Any], renamed: Mapping[str, str]) -> dict[str, Any]:
    links = {
        link: re.sub(r"[^\s,:]+", lambda word: renamed.get(word[0], word[0]), str(attributes[link]))
        for link in LINK_ATTRIBUTES
        if link in attributes
    }
    return {**attributes, **links}


def with_history(attributes: Mapping[str, Any], command: str) -> dict[str, Any]:
    """The newest line goes first, as CDO and NCO write it."""
    from time import gmtime, strftime

    line = f"{strftime('%Y-%m-%dT%H:%M:%SZ', gmtime())}: {command}"
    return {**attributes, "history": f"{line}\n{attributes.get('history', '')}".strip()}
