"""NetCDF's default fill values, which stand in the cells that were never written."""

from collections.abc import Mapping
from typing import Any

from wincli.arrays import DType

_DEFAULT_FILLS = {
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
    **{f"i{size}": 1 - 2 ** (8 * size - 1) + (size == 8) for size in (1, 2, 4, 8)},
    **{f"u{size}": 2 ** (8 * size) - 1 - (size == 8) for size in (1, 2, 4, 8)},
}


def default_fill(dtype: DType) -> Any:
    return dtype.type(_DEFAULT_FILLS[dtype.str[1:]]) if dtype.str[1:] in _DEFAULT_FILLS else None


def implied_marker(dtype: DType, attributes: Mapping[str, Any]) -> Any:
    """Return the default fill if it marks missing cells. Plain integers may well hold theirs as data."""
    is_packed = "scale_factor" in attributes or "add_offset" in attributes
    return (
        default_fill(dtype) if "_FillValue" not in attributes and (dtype.kind == "f" or is_packed) else None
    )
