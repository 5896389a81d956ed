"""Joining arrays whose values may be packed differently, or count time from different dates."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array, DType
from wincli.decoding import Decoding
from wincli.errors import UsageError
from wincli.mappings import only_keys, without_keys
from wincli.model.attributes import CATEGORIES
from wincli.model.coordinate import Coordinate
from wincli.model.encoding import Encoding
from wincli.model.packing import NOT_PACKED, Packing
from wincli.model.times import Clock
from wincli.model.units import ratio, unit_name
from wincli.model.values import Values
from wincli.model.zones import joined_zones
from wincli.reducers.numbers import masked
from wincli.sources import Source
from wincli.specs.reduction import AS_DECLARED, MissingSpec
from wincli.views.joined import joined, widened
from wincli.views.mapped import Mapped

Piece = TypeVar("Piece", bound=Values)


def joined_coordinate(pieces: Sequence[Coordinate], labels: Sequence[str], axis: int) -> Coordinate:
    """Join a coordinate and its bounds, which have its units and its calendar unless they state others."""
    whole = joined_values(pieces, labels, axis, AS_DECLARED)
    bounds = [one.bounds for one in pieces if one.bounds]
    if len(bounds) < len(pieces):
        return whole.replace(bounds=None)
    attributes = without_keys(bounds[0].attributes, "actual_range")
    if not (are_stored_alike(pieces) and are_stored_alike(bounds)):
        bounds = [
            own.replace(attributes=only_keys(one.attributes, "units", "calendar") | dict(own.attributes))
            for one, own in zip(pieces, bounds, strict=True)
        ]
    return whole.replace(
        bounds=joined_values(bounds, labels, axis, AS_DECLARED).replace(attributes=attributes)
    )


def are_stored_alike(pieces: Sequence[Values]) -> bool:
    """Return whether the pieces share one header, as the files of one camera or model may."""
    first = pieces[0]
    return all(
        one.attributes is first.attributes
        and one.packing is first.packing
        and one.array.dtype == first.array.dtype
        for one in pieces
    )


def joined_values(pieces: Sequence[Piece], labels: Sequence[str], axis: int, missing: MissingSpec) -> Piece:
    """Return the first piece with the values of all. `labels` name the inputs that they come from."""
    if are_stored_alike(pieces):
        attributes = without_keys(pieces[0].attributes, "actual_range")
        return pieces[0].replace(array=joined([one.array for one in pieces], axis), attributes=attributes)
    if len({str(one.attributes.get("units")) for one in pieces}) > 1:
        pieces = [one.as_counts() if one.holds_numbers else one for one in pieces]
    first = pieces[0]
    kinds = {
        (one.array.dtype.itemsize, str(only_keys(one.attributes, "units", "calendar"))) for one in pieces
    }
    if len(kinds) > 1 and first.times:
        pieces = list(map(_with_wide_times, pieces))
    _check_categories(pieces, labels)
    parts = [
        in_same_units(pieces[0], labels[0], one, label) for one, label in zip(pieces, labels, strict=True)
    ]
    zone = joined_zones(one.attributes.get("utc_offsets") for one in pieces)
    whole = first.replace(attributes=without_keys(first.attributes, "actual_range") | zone)
    if not first.holds_numbers or missing.raw or len(set(map(_storage, parts))) == 1:
        return whole.replace(array=joined([one.array for one in parts], axis))
    decodings = [one.decoding() for one in parts]
    array = joined(_decoded(parts, decodings, missing), axis)
    has_gaps = any(decoding.skips or decoding.has_gaps for decoding in decodings)
    # A value that one input marks as missing may be data in another.
    markers = set.intersection(*(set(one.packing.markers(one.array.dtype)) for one in parts))
    return whole.replace(
        array=array,
        packing=Packing(fill=array.dtype.type(np.nan)) if has_gaps else NOT_PACKED,
        encoding=first.encoding._replace(fill_value=None, former_marker=min(markers) if markers else None),
    )


def in_same_units(first: Piece, first_label: str, one: Piece, label: str) -> Piece:
    """Return a piece in the units of the first. Only times, and the lengths of coordinates, are converted."""
    if all(str(one.attributes.get(key)) == str(first.attributes.get(key)) for key in ("units", "calendar")):
        return one
    own, wanted = one.times, first.times
    if own and wanted and own.shares_calendar(wanted):
        counts = Mapped(partial(own.converted, other=wanted), FLOAT64, one.floats())
        # Before 1582, one epoch is another day in the standard calendar than in the proleptic one.
        is_same = own.units == wanted.units and not own.converted(np.zeros(1), wanted).any()
        return (
            one
            if is_same
            else one.replace(array=counts, attributes={}, packing=NOT_PACKED, encoding=Encoding())
        )
    key = "calendar" if own and wanted else "units"
    found, expected = (each.attributes.get(key, "none") for each in (one, first))
    if unit_name(found) == unit_name(expected):
        return one
    if isinstance(one, Coordinate) and (scale := ratio(unit_name(found), str(unit_name(expected)))):
        return one.replace(
            array=Mapped(partial(np.multiply, scale), FLOAT64, one.floats()), packing=NOT_PACKED
        )
    raise UsageError(
        f"{label} has the {key} {found}{f' in {one.name}' if one.name else ''}, where {first_label} has "
        f"{expected}. Convert it, or leave it out."
    )


def _with_wide_times(one: Piece) -> Piece:
    decoding = one.decoding()
    if not one.times or decoding.stored != np.float32 or one.packing.is_scaled:
        return one
    return one.replace(array=Mapped(partial(_wide_times, decoding, Clock.of(one.times)), FLOAT64, one.array))


def _wide_times(decoding: Decoding, clock: Clock, stored: Array) -> Array:
    counts, present = decoding.decode(stored)
    return clock.widened(counts) if present is None else np.where(present, clock.widened(counts), counts)


def _check_categories(pieces: Sequence[Values], labels: Sequence[str]) -> None:
    def categories(one: Values) -> list[object]:
        given = (one.attributes.get(key, ()) for key in sorted(CATEGORIES))
        return [value.split() if isinstance(value, str) else np.ravel(value).tolist() for value in given]

    expected = categories(pieces[0])
    if other := next(
        (label for one, label in zip(pieces, labels, strict=True) if categories(one) != expected), None
    ):
        notices.warn(
            f"The flags of {pieces[0].name} mean other things in {other}. Those of {labels[0]} are kept."
        )


def _storage(one: Values) -> str:
    """Return a text that is equal for pieces in which a stored value means the same."""
    given = {key: np.ravel(value).tolist() for key, value in one.packing.declared.items()}
    return repr((given, one.packing.default_fill, given and one.array.dtype.str[1:]))


def _decoded(parts: Sequence[Values], decodings: Sequence[Decoding], missing: MissingSpec) -> list[Source]:
    """Return the parts as floats, with NaN where they are missing."""
    if missing.nodata and any(one.dtype != one.stored for one in decodings):
        raise UsageError("--nodata names stored values, and these files are packed differently. Drop it.")
    dtype = np.result_type(np.float32, *{one.dtype for one in decodings})
    return [
        Mapped(partial(_as_floats, decoding, dtype), dtype, one.array)
        for one, decoding in zip(parts, decodings, strict=True)
    ]


def _as_floats(decoding: Decoding, dtype: DType, stored: Array) -> Array:
    values, present = decoding.decode(stored)
    if present is None:
        return widened(values, dtype)
    return masked(widened(np.where(present, values, 0), dtype), present, np.nan)
