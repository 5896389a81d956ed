"""--concat and --stack: several datasets as one."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array, DType
from wincli.errors import UsageError
from wincli.geometry.boxes import without
from wincli.geometry.naming import find_axes
from wincli.metadata.attributes import CATEGORIES, reduced_attributes
from wincli.metadata.dataset import Dataset, Encoding, Variable
from wincli.metadata.decoding import DECODING_ATTRIBUTES, PACKING_ATTRIBUTES, Decoding
from wincli.metadata.grid_mappings import warn_of_other_projection
from wincli.metadata.keys import only_keys, without_keys
from wincli.metadata.references import BOUNDS, with_references
from wincli.metadata.times import Clock
from wincli.metadata.units import unit_name
from wincli.operations.alignment import are_close
from wincli.operations.timeline import times_of
from wincli.reducers.numbers import masked
from wincli.sources import Source
from wincli.specs.axes import Axes
from wincli.specs.inputs import InputSpec
from wincli.specs.reduction import MissingSpec
from wincli.views.dates import as_counts
from wincli.views.joined import joined, widened
from wincli.views.mapped import Mapped
from wincli.views.numbers import as_floats, coordinate_decoding
from wincli.views.shaped import WithLeadingAxis
from wincli.wording import listed, named_few

STACKED = "stack"
_HINT = "Join them with --concat AXIS or --stack, or run each on its own with -o 'out/{stem}.h5'."


def join(parts: Sequence[Dataset], spec: InputSpec, missing: MissingSpec) -> Dataset:
    parts = [_named_like(part, parts[0]) for part in parts]
    warn_of_other_projection(*((part, part.variables[0]) for part in parts))
    if spec.stack:
        is_named = any(dim for one in parts[0].variables for dim in one.dims) or bool(parts[0].variables[1:])
        parts = [_with_new_axis(part, STACKED if is_named else None) for part in parts]
        axes = {one.name: 0 for one in parts[0].variables}
    else:
        if scalar := _scalar_to_join_by(parts[0], spec.concat):
            parts = [_along_scalar(part, scalar) for part in parts]
        axes = _axes(parts[0], Axes((scalar,), flag="--concat") if scalar else spec.concat)
    _check_shapes(parts, axes)
    subject = next(one for one in parts[0].variables if one.name in axes)
    if coordinate := parts[0].axis_coordinate(subject, subject.dims[axes[subject.name]]):
        parts = _in_order(parts, coordinate.name)
    members, data_names = [_with_units(part) for part in parts], {one.name for one in parts[0].variables}

    def whole_of(first: Variable) -> Variable:
        pieces = [(own[first.name], _label(part)) for own, part in zip(members, parts, strict=True)]
        if first.name not in axes:
            _check_equal(pieces)
            return first
        return _joined(
            first, pieces, axes[first.name], missing if first.name in data_names else MissingSpec()
        )

    return parts[0].mapped(whole_of)


def _label(part: Dataset) -> str:
    return part.variables[0].label


def _named_like(part: Dataset, first: Dataset) -> Dataset:
    """Single arrays may differ in name, as data_000001 and data_000002 do."""
    if not (part.variables[1:] or first.variables[1:]):
        own, name = part.variables[0], first.variables[0].name
        if re.sub(r"\d+", "", own.name) != re.sub(r"\d+", "", name) and own.name and name:
            notices.warn(f"Arrays of different names are joined, such as {name} and {own.name}.")
        part = part._replace(variables=(own._replace(name=name),))
    names, expected = ({one.name for one in dataset.members} for dataset in (part, first))
    if lacking := sorted(expected - names) or sorted({one.name for one in part.variables} - expected):
        has, lacks = (first, part) if lacking[0] in expected else (part, first)
        raise UsageError(
            f"{_label(lacks)} comes without {named_few(lacking)}, unlike {_label(has)}. Leave it out, or "
            "pick the variables that all have with --vars."
        )
    if extra := sorted(names - expected):
        notices.note(f"Left out, since {_label(first)} comes without them: {named_few(extra)}.")
    return part


def _with_new_axis(part: Dataset, dim: str | None) -> Dataset:
    return part._replace(variables=tuple(_stacked(one, dim) for one in part.variables))


def _stacked(one: Variable, dim: str | None) -> Variable:
    encoding = one.encoding._replace(chunks=one.encoding.chunks and (1, *one.encoding.chunks), shards=None)
    attributes = without_keys(one.attributes, "axes")
    return one._replace(
        array=WithLeadingAxis(one.array), dims=(dim, *one.dims), attributes=attributes, encoding=encoding
    )


def _scalar_to_join_by(first: Dataset, given: Axes | None) -> str | None:
    """A file of one step may have its time as a scalar coordinate."""
    scalars = [one for one in first.coordinates if not one.dims and one.name == one.base_name]
    if given:
        return next((one.name for one in scalars if one.name == given.entries[0]), None)
    dims = {dim for one in first.variables for dim in one.dims}
    has_axis = first.unlimited & dims or any(
        times_of(one) and dims & set(one.dims) for one in first.coordinates
    )
    times = [one.name for one in scalars if times_of(one)]
    return None if has_axis else "time" if "time" in times else times[0] if len(times) == 1 else None


def _along_scalar(part: Dataset, name: str) -> Dataset:
    [scalar] = (one for one in part.coordinates if one.name == name)
    names = {one.name for one in (*part.variables, scalar, *part.named_by(scalar, BOUNDS))}

    def along(one: Variable) -> Variable:
        attributes = with_references(one.attributes, lambda other: None if other == name else other)
        return _stacked(one._replace(attributes=attributes), name) if one.name in names else one

    return part.mapped(along)


def _axes(first: Dataset, given: Axes | None) -> dict[str, int]:
    """By name, the axis along which each member that has it is joined."""
    subject = max(first.variables, key=lambda one: len(one.dims))
    dims = first.dims
    if given:
        among = dims if given.are_named else subject.dims
        axis = find_axes(given, among)[0] or 0
        if not (dim := among[axis]):
            return {one.name: axis for one in first.variables if len(one.dims) == len(subject.dims)}
    else:
        times = [one.dims[0] for one in first.coordinates if len(one.dims) == 1 and times_of(one)]
        found = [dim for dim in dims if dim in first.unlimited]
        found = found if len(found) == 1 else [dim for dim in dims if dim and dim in times]
        if len(found) != 1:
            raise UsageError(f"There are several inputs, with no one time axis to join them along. {_HINT}")
        dim = found[0]
    return {one.name: one.dims.index(dim) for one in first.members if dim in one.dims}


def _check_shapes(parts: Sequence[Dataset], axes: Mapping[str, int]) -> None:
    expected = {one.name: one for one in parts[0].members}
    for part in parts[1:]:
        for one in (one for one in part.members if one.name in expected):
            first, free = expected[one.name], [axes[one.name]] if one.name in axes else []
            shapes = (without(each.array.shape, free) for each in (one, first))
            is_renamed = any(a and b and a != b for a, b in zip(one.dims, first.dims, strict=False))
            kinds = {
                "f" if each.array.dtype.kind in "biufc" else each.array.dtype.kind for each in (one, first)
            }
            if len(one.dims) != len(first.dims) or len(set(shapes)) > 1 or is_renamed or len(kinds) > 1:
                raise UsageError(
                    f"{one.label if one.label != one.name else _label(part)} is {_form(one)}, which doesn't "
                    f"join the {_form(first)} of {first.label}. Leave it out."
                )


def _form(one: Variable) -> str:
    sizes = (f"{dim}={size}" if dim else size for dim, size in zip(one.dims, one.array.shape, strict=True))
    return f"({listed(sizes)}) {one.array.dtype.name}"


def _with_units(part: Dataset) -> dict[str, Variable]:
    """Its members by name. Bounds take the units and the calendar of their coordinate, as CF says."""
    members = {one.name: one for one in part.members}
    for owner in part.coordinates:
        inherited = only_keys(owner.attributes, "units", "calendar")
        for bounds in part.named_by(owner, BOUNDS):
            members[bounds.name] = bounds._replace(attributes=inherited | dict(bounds.attributes))
    return members


def _in_order(parts: Sequence[Dataset], name: str) -> Sequence[Dataset]:
    """That of a coordinate. Text has none, and neither has a spacing that starts anew in each file."""
    pieces = [(next(one for one in part.coordinates if one.name == name), _label(part)) for part in parts]
    first = as_counts(pieces[0][0])
    if not first.holds_numbers or (first.spacings and len({one.spacings for one, _ in pieces}) == 1):
        return parts
    extents, directions = [], set()
    for number, (one, label) in enumerate(pieces):
        line = _in_units_of(first, pieces[0][1], as_counts(one), label)
        ends = [values[values == values] for _, values in as_floats(line).slabs()]
        if ends := [[one[0], one.min(), one.max(), one[-1]] for one in ends if len(one)]:
            directions.add(np.sign(ends[-1][-1] - ends[0][0]))
        extents.append((np.min(ends, initial=np.inf), np.max(ends, initial=-np.inf), number))
    extents.sort()
    for (_, end, before), (start, _, after) in pairwise(extents):
        if start <= end or {-1, 1} <= directions:
            times = times_of(first)
            place = times.iso_dates(np.array([start]), with_time=False)[0] if times else f"{start:g}"
            problem = (
                f"overlaps {pieces[before][1]} from {place} on"
                if start <= end
                else "runs another way than others"
            )
            raise UsageError(f"Along {name}, {pieces[after][1]} {problem}. Leave one out, or use --stack.")
    return [parts[number] for *_, number in extents[:: -1 if -1 in directions else 1]]


def _in_units_of(first: Variable, first_label: str, one: Variable, label: str) -> Variable:
    if all(str(one.attributes.get(key)) == str(first.attributes.get(key)) for key in ("units", "calendar")):
        return one
    own, wanted = times_of(one), times_of(first)
    if own and wanted and own.shares_calendar(wanted):
        counts = Mapped(partial(own.converted, other=wanted), FLOAT64, as_floats(one))
        # Before 1582, one epoch is another day in the standard calendar than in the proleptic one.
        is_same = own.units == wanted.units and not own.converted(np.zeros(1), wanted).any()
        return one if is_same else one._replace(array=counts, attributes={}, encoding=Encoding())
    key = "calendar" if own and wanted else "units"
    found, expected = (each.attributes.get(key, "none") for each in (one, first))
    if unit_name(found) == unit_name(expected):
        return one
    raise UsageError(
        f"{label} has the {key} {found}{f' in {one.name}' * bool(one.name)}, where {first_label} has "
        f"{expected}. Convert it, or leave it out."
    )


def _joined(first: Variable, pieces: list[tuple[Variable, str]], axis: int, missing: MissingSpec) -> Variable:
    kinds = {
        (one.array.dtype.itemsize, str(only_keys(one.attributes, "units", "calendar"))) for one, _ in pieces
    }
    if len(kinds) > 1 and times_of(pieces[0][0]):
        pieces = [(_with_wide_times(one), label) for one, label in pieces]
    _check_categories(pieces)
    parts, attributes = [_in_units_of(*pieces[0], *piece) for piece in pieces], dict(first.attributes)
    attributes.pop("actual_range", None)
    if first.spacings and (regular := _continued(parts)):
        return first._replace(array=regular.array)
    arrays, encoding = [one.array for one in parts], first.encoding
    if first.holds_numbers and not missing.raw and len(set(map(_storage, parts))) > 1:
        arrays, attributes = _decoded(parts, missing), reduced_attributes(first.attributes, "cell")
        encoding = encoding.without_fill()
        if any(decoding.skips or decoding.has_gaps for decoding in map(coordinate_decoding, parts)):
            attributes["_FillValue"] = arrays[0].dtype.type(np.nan)
    return first._replace(array=joined(arrays, axis), attributes=attributes, encoding=encoding, spacings=())


def _with_wide_times(one: Variable) -> Variable:
    decoding, times = coordinate_decoding(one), times_of(one)
    if not times or decoding.stored != np.float32 or only_keys(one.attributes, *PACKING_ATTRIBUTES):
        return one
    return one._replace(array=Mapped(partial(_wide_times, decoding, Clock.of(times)), FLOAT64, one.array))


def _wide_times(decoding: Decoding, clock: Clock, stored: Array) -> Array:
    counts, present = decoding.decode(stored)
    return clock.widened(counts) if present is None else np.where(present, clock.widened(counts), counts)


def _check_categories(pieces: list[tuple[Variable, str]]) -> None:
    def categories(one: Variable) -> list[object]:
        given = (one.attributes.get(key, ()) for key in sorted(CATEGORIES))
        return [value.split() if isinstance(value, str) else np.ravel(value).tolist() for value in given]

    first, first_label = pieces[0]
    expected = categories(first)
    if other := next((label for one, label in pieces[1:] if categories(one) != expected), None):
        notices.warn(
            f"The flags of {first.name} mean other things in {other}. Those of {first_label} are kept."
        )


def _continued(parts: list[Variable]) -> Variable | None:
    """Regular coordinates as one, if each starts anew or where the one before ends."""
    if not all(one.spacings for one in parts):
        return None
    [first], sizes = parts[0].spacings, [one.array.shape[0] for one in parts]
    for one, before in zip(parts, accumulate(sizes, initial=0), strict=False):
        step, origin, _ = one.spacings[0]
        is_next = origin == first.origin or abs(origin - first.origin - before * step) < abs(step) / 100
        if not (is_next and math.isclose(step, first.step, rel_tol=1e-6)):
            return None
    return Variable.regular(parts[0].name, sum(sizes), first)


def _storage(one: Variable) -> str:
    """Equal where a stored value means the same."""
    given = {
        key: np.ravel(one.attributes[key]).tolist() for key in DECODING_ATTRIBUTES if key in one.attributes
    }
    return repr((given, one.encoding.default_fill, given and one.array.dtype.str[1:]))


def _decoded(parts: list[Variable], missing: MissingSpec) -> list[Source]:
    """As floats, with NaN where they are missing."""
    with notices.muted():
        decodings = [one.decoding() for one in parts]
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


def _check_equal(pieces: list[tuple[Variable, str]]) -> None:
    first, first_label = pieces[0]
    for one, label in pieces[1:]:
        one = _in_units_of(first, first_label, one, label)
        if not _are_equal(one, first):
            remedy = "put it on the same grid" if first.dims else f"join them with --concat {first.name}"
            steps = [f"{each.spacings[0].step:g}" for each in (one, first) if each.spacings]
            detail = f" (a spacing of {', not '.join(steps)})" * (len(set(steps)) == 2)
            raise UsageError(
                f"{label} has another {first.name} than {first_label}{detail}. Leave it out, or {remedy}."
            )


def _are_equal(one: Variable, first: Variable) -> bool:
    if one.spacings and one.spacings == first.spacings:
        return True
    if "grid_mapping_name" in first.attributes:  # its value means nothing
        return str(one.attributes) == str(first.attributes)
    is_stored_alike = one.array.dtype == first.array.dtype and _storage(one) == _storage(first)
    for box, expected in first.array.slabs():
        found = one.array.read(box)
        if is_stored_alike and found.tobytes() == expected.tobytes():
            continue
        if not first.holds_numbers:
            if not np.array_equal(found, expected):
                return False
        elif not are_close(*(as_floats(each).read(box).ravel() for each in (one, first))).all():
            return False
    return True
