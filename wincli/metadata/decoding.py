"""From stored values to the numbers that they stand for, and which of them are missing."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType
from wincli.errors import UsageError, WincliError
from wincli.reducers.numbers import fitted_marker
from wincli.specs.parsing import Number
from wincli.specs.reduction import MissingSpec
from wincli.wording import shorten

MARKER_ATTRIBUTES = ("_FillValue", "missing_value")
PACKING_ATTRIBUTES = ("scale_factor", "add_offset", "_Unsigned")
_AS_DECLARED = MissingSpec()


class Decoding(NamedTuple):
    # The stored type in native byte order, with the sign that _Unsigned gives it.
    stored: DType
    dtype: DType
    markers: tuple[Any, ...] = ()
    # Whether the rules for missing values are in force, even if this type can hold none.
    skips: bool = False
    scale: Any = None
    offset: Any = None

    @property
    def has_gaps(self) -> bool:
        return bool(self.markers) or (self.skips and self.stored.kind in "fc")

    def decode(self, values: Array) -> tuple[Array, Array | None]:
        """The numbers, and which are present if some might not be."""
        if not values.dtype.isnative:
            values = values.astype(values.dtype.newbyteorder("="))
        values = values.view(self.stored)
        present = values == values if self.skips and self.stored.kind in "fc" else None
        for marker in self.markers:
            present = values != marker if present is None else present & (values != marker)
        if self.scale is not None or self.offset is not None:
            values = values.astype(self.dtype)
            if self.scale is not None:
                values *= self.scale
            if self.offset is not None:
                values += self.offset
        return values, present


def resolve_decoding(
    dtype: DType, attributes: Mapping[str, Any], spec: MissingSpec = _AS_DECLARED
) -> Decoding:
    attributes = {} if spec.raw else attributes
    native = stored = dtype.newbyteorder("=")
    unsigned = str(attributes.get("_Unsigned", "")).lower()
    if native.kind in "iu" and unsigned in ("true", "false"):
        stored = np.dtype(f"{'u' if unsigned == 'true' else 'i'}{native.itemsize}")
        if stored != native:
            notices.note(f"Read as {stored}, as _Unsigned says; --raw would not.")

    def in_stored_type(value: Number) -> Any | None:
        marker = fitted_marker(value, native)
        return fitted_marker(value, stored) if marker is None else np.array(marker).view(stored)[()]

    markers, skips = [], spec.skip_nan or bool(spec.nodata)
    for given in spec.nodata:
        markers.append(in_stored_type(given))
        if markers[-1] is None and given == given:
            raise UsageError(
                f"--nodata {shorten(str(given))} can't occur in {stored} values. "
                "Give the marker as it is stored."
            )
    for name in MARKER_ATTRIBUTES:
        for value in _numbers(attributes, name):
            skips = True
            markers.append(in_stored_type(value.item()))
            notices.note(f"Cells equal to {name} {value!s} are missing; --raw would count them.")

    is_time = " since " in str(attributes.get("units")) or str(attributes.get("dtype")).startswith(
        "timedelta64"
    )
    if is_time and stored == np.int64 and not markers:
        skips = True
        markers.append(np.int64(-(2**63)))  # how xarray stores NaT, without declaring it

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
    usable = dict.fromkeys(marker for marker in markers if marker is not None and marker == marker)
    return Decoding(stored, unpacked, tuple(usable), skips, scale, offset)


def _numbers(attributes: Mapping[str, Any], name: str) -> Array:
    values = np.ravel(attributes.get(name, ()))
    try:
        return values if values.dtype.kind in "biufc" else values.astype(np.float64)
    except (TypeError, ValueError):
        raise WincliError(
            f"The attribute {name} is {attributes[name]!r}, which is no number. Use --raw to ignore it."
        ) from None


def _single(attributes: Mapping[str, Any], name: str) -> Any:
    values = _numbers(attributes, name)
    if len(values) > 1:
        raise WincliError(f"The attribute {name} has {len(values)} values, not one. Use --raw to ignore it.")
    return values[0] if len(values) else None


def _unpacked_dtype(stored: DType, scale: Any, offset: Any) -> DType:
    """As xarray chooses: float32 only if the attributes are, and it can hold the stored values."""
    single = scale is not None and all(part is None or part.dtype == np.float32 for part in (scale, offset))
    return np.promote_types(stored, np.float32 if single else np.float64)


def warn_of_lost_meaning(attributes: Mapping[str, Any]) -> None:
    """For stored values that go where no attributes do."""
    if lost := [name for name in (*MARKER_ATTRIBUTES, *PACKING_ATTRIBUTES) if name in attributes]:
        notices.warn(
            f"The values are as stored, but this output can't carry their {', '.join(lost)}. "
            "Write .h5, .nc or .zarr to keep their meaning."
        )
