"""From stored values to the numbers that they stand for, and which of them are missing."""

import math
from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.errors import UsageError, WincliError
from wincli.metadata.keys import counts_since_a_date, is_declared_unsigned
from wincli.reducers.numbers import extremes, fitted, fitted_marker
from wincli.specs.parsing import Number
from wincli.specs.reduction import AS_DECLARED, MissingSpec
from wincli.wording import shorten

MARKER_ATTRIBUTES = ("_FillValue", "missing_value")
RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")
PACKING_ATTRIBUTES = ("scale_factor", "add_offset", "_Unsigned")
DECODING_ATTRIBUTES = (*MARKER_ATTRIBUTES, *RANGE_ATTRIBUTES, *PACKING_ATTRIBUTES)


class Decoding(NamedTuple):
    # The stored type in native byte order, with the sign that _Unsigned gives it.
    stored: DType
    dtype: DType
    markers: tuple[Any, ...] = ()
    # Whether the rules for missing values are in force, even if this type can hold none. NaN is then missing.
    skips: bool = False
    scale: Any = None
    offset: Any = None
    # The lowest and the highest stored value that is present, or nothing.
    valid: tuple[Any, ...] = ()

    @property
    def has_gaps(self) -> bool:
        return bool(self.markers or self.valid) or (self.skips and self.stored.kind in "fc")

    def decode(self, values: Array) -> tuple[Array, Array | None]:
        """The numbers, and which are present if some might not be."""
        if not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        values = values.view(self.stored)
        tests = [values != marker for marker in self.markers]
        tests += [values == values] if self.skips and self.stored.kind in "fc" else []
        tests += [~((values < self.valid[0]) | (values > self.valid[1]))] if self.valid else []
        if self.scale is not None or self.offset is not None:
            values = values.astype(self.dtype)
            if self.scale is not None:
                values *= self.scale
            if self.offset is not None:
                values += self.offset
        return values, reduce(np.logical_and, tests) if tests else None

    def as_floats(self, values: Array) -> Array:
        """The numbers in float64, with NaN for those that are missing."""
        numbers, present = self.decode(values)
        return (
            numbers.astype(np.float64) if present is None else np.where(present, numbers, np.float64("nan"))
        )


def resolve_decoding(
    dtype: DType, attributes: Mapping[str, Any], spec: MissingSpec = AS_DECLARED, default_fill: Any = None
) -> Decoding:
    attributes, default_fill = ({}, None) if spec.raw else (attributes, default_fill)
    native = stored = dtype.newbyteorder("=")
    if is_declared_unsigned(attributes, native):
        stored = np.dtype(f"u{native.itemsize}")
    elif native.kind == "u" and str(attributes.get("_Unsigned")).lower() == "false":
        stored = np.dtype(f"i{native.itemsize}")
    if stored != native:
        reason = "_Unsigned" if "_Unsigned" in attributes else "the valid range"
        notices.note(f"Read as {stored}, as {reason} says; --raw would not.")
    markers = [
        marker for given in spec.nodata for marker in _as_given(given, native, stored, spec.may_not_fit)
    ]
    skips = spec.skip_nan or bool(spec.nodata)
    for name in MARKER_ATTRIBUTES:
        for value in numbers_of(attributes, name):
            meant, skips = as_meant(value, stored), True
            markers += meant
            if meant:
                notices.note(f"Cells equal to {name} {value!s} are missing; --raw would count them.")
            elif value == value:
                notices.warn(f"{name} {value!s} can't occur in {stored} values, so it marks no cell.")
    is_time = counts_since_a_date(attributes) or str(attributes.get("dtype")).startswith("timedelta64")
    if is_time and stored == np.int64 and not markers:
        skips = True
        markers.append(np.int64(-(2**63)))  # how xarray stores NaT, without declaring it
    markers += [] if default_fill is None else as_meant(default_fill, stored)

    scale, offset = (_single(attributes, name) for name in ("scale_factor", "add_offset"))
    unpacked = stored
    if scale is not None or offset is not None:
        unpacked = _unpacked_dtype(stored, scale, offset)
        steps = [
            f"{name} {value!s}"
            for name, value in (("scale_factor", scale), ("add_offset", offset))
            if value is not None
        ]
        notices.note(f"Unpacked to {unpacked} with {' and '.join(steps)}; --raw would not.")
    usable = tuple(dict.fromkeys(marker for marker in markers if marker == marker))
    decoding = Decoding(stored, unpacked, usable, skips, scale, offset)
    return decoding._replace(valid=_valid_range(attributes, decoding, native))


def as_meant(value: Any, dtype: DType) -> list[Any]:
    """The values of this type that a file's writer may have meant by a marker of another."""
    number = value.item()
    if dtype.kind in "iu" and fitted(number, dtype) is None:
        other_sign = np.dtype(f"{'i' if dtype.kind == 'u' else 'u'}{dtype.itemsize}")
        return [] if (bits := fitted(number, other_sign)) is None else [bits.view(dtype.newbyteorder("="))]
    # A narrower float stands for its own value, and for the short decimal that it was rounded from.
    numbers = [number, float(str(value))] if value.dtype.kind == dtype.kind == "f" else [number]
    return [marker for one in numbers if (marker := fitted_marker(one, dtype)) is not None]


def _as_given(value: Number, native: DType, stored: DType, may_not_fit: bool) -> list[Any]:
    if (marker := fitted_marker(value, native)) is not None:
        return [marker.view(stored)]
    if (marker := fitted_marker(value, stored)) is not None:
        return [marker]
    problem = f"--nodata {shorten(str(value))} can't occur in {stored} values."
    if value == value and not may_not_fit:
        raise UsageError(f"{problem} Give the marker as it is stored.")
    notices.warn(problem, int(value == value))
    return []


def _valid_range(attributes: Mapping[str, Any], decoding: Decoding, native: DType) -> tuple[Any, ...]:
    stored = decoding.stored
    if stored.kind not in "iuf" or not set(RANGE_ATTRIBUTES) & set(attributes):
        return ()
    lowest, highest = extremes(stored)
    try:
        given = [*numbers_of(attributes, "valid_range")] or [
            _single(attributes, name) for name in RANGE_ATTRIBUTES[1:]
        ]
        ends = [None if end is None else _stored_end(end, decoding, native) for end in given]
        is_unpacked = stored.kind != "f" and any(end is not None and end.dtype.kind == "f" for end in given)
        low, high = ends[::-1] if is_unpacked and (decoding.scale or 1) < 0 else ends
        low = lowest if low is None else max(low, lowest)
        high = highest if high is None else min(high, highest)
        if not low <= high:
            raise ValueError(given)
    except (WincliError, ValueError, TypeError):
        notices.warn("The valid range in the attributes is no range of these values, and is ignored.")
        return ()
    if (low, high) == (lowest, highest):
        return ()
    with np.errstate(over="ignore"):
        valid = tuple(
            map(stored.type, (low, high) if stored.kind == "f" else (math.ceil(low), math.floor(high)))
        )
    notices.note(f"Stored values outside {valid[0]!s} to {valid[1]!s} are missing; --raw would count them.")
    return valid


def _stored_end(end: Any, decoding: Decoding, native: DType) -> Any:
    """An end of the valid range as a stored value. Like a marker, it may be of another type."""
    stored, is_packed = decoding.stored, decoding.scale is not None or decoding.offset is not None
    if end.dtype.kind != "f":
        return (end.view(stored) if end.dtype == native else end).item()
    if stored.kind == "f" or not is_packed:
        return float(str(end))
    # A float can only be in unpacked units, unless it is far too large for those.
    packed = (float(end) - float(decoding.offset or 0)) / float(decoding.scale or 1)
    is_stored = fitted(end.item(), stored) is not None and abs(packed) > 4 * np.iinfo(stored).max
    return end.item() if is_stored else round(packed, 2)


def numbers_of(attributes: Mapping[str, Any], name: str) -> Array:
    values = np.ravel(attributes.get(name, ()))
    try:
        return values if values.dtype.kind in "biufc" else values.astype(np.float64)
    except (TypeError, ValueError):
        raise WincliError(
            f"The attribute {name} is {attributes[name]!r}, which is no number. Use --raw to ignore it."
        ) from None


def _single(attributes: Mapping[str, Any], name: str) -> Any:
    values = numbers_of(attributes, name)
    if len(values) > 1:
        raise WincliError(f"The attribute {name} has {len(values)} values, not one. Use --raw to ignore it.")
    return values[0] if len(values) else None


def _unpacked_dtype(stored: DType, scale: Any, offset: Any) -> DType:
    """As xarray chooses: float32 only if the attributes are, and it can hold the stored values."""
    single = scale is not None and all(part is None or part.dtype == np.float32 for part in (scale, offset))
    return np.promote_types(stored, np.float32 if single else np.float64)
