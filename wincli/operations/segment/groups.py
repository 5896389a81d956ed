"""The groups of a segment reduction: an id for each row, and what those ids stand for."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import INT64, Array, DType
from wincli.decoding import Decoding
from wincli.errors import UsageError, WincliError, nearest
from wincli.mappings import only_keys, without_keys
from wincli.model.attributes import reduced_attributes
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.encoding import Encoding
from wincli.model.packing import Packing
from wincli.model.times import Clock
from wincli.model.values import Values
from wincli.reducers.numbers import fitted, masked
from wincli.sources import MemoryArray, Source
from wincli.specs import parsing
from wincli.specs.reduction import MissingSpec
from wincli.specs.segment import DATE_FIELDS, SEASONS, SegmentSpec
from wincli.views.edges import CellBounds, Midpoints
from wincli.views.mapped import Mapped
from wincli.wording import named_few, size_text

# The ids of a row whose key is missing, which is reported, and of one that is meant to be left out.
UNKNOWN, LEFT_OUT = -1, -2
# From a box of stored keys to their values, and which of those are present, if not all.
KeyReader = Callable[[Array], tuple[Array, Array | None]]


class Grouping(NamedTuple):
    ids: Source
    decoding: Decoding
    unsorted: bool
    # The rows of the result, if they are known already; and whether there is one for each id present.
    segments: int | None
    compact: bool = False
    # Ids whose rows are dropped without a word.
    ignored: tuple[Any, ...] = ()
    # The coordinate of the rows, unless they are known by their ids.
    coordinate: Coordinate | None = None
    # The rank of each row by its time, if `first` and `last` go by that and it is not the rows' own order.
    time_order: Source | None = None

    @classmethod
    def numbered(cls, keys: Source, number: Callable[[Array], Array], coordinate: Coordinate) -> "Grouping":
        """`number` gives the row of the coordinate for each of a box of keys."""
        [count] = coordinate.array.shape
        dtype = np.min_scalar_type(-max(count, -LEFT_OUT))
        return cls(
            Mapped(number, dtype, keys),
            Decoding(dtype, dtype),
            unsorted=True,
            segments=count,
            ignored=(LEFT_OUT,),
            coordinate=coordinate,
        )


def find_key(name: str, dataset: Dataset) -> tuple[Coordinate, str | None]:
    """Return the coordinate or variable that --by names, and the field of its dates, if any."""
    stem, _, field = name.rpartition(".")
    if key := dataset.key_named(name):
        return key, None
    if stem and (key := dataset.key_named(stem)):
        return key, parsing.choice(field, f"--by {name}", DATE_FIELDS)
    names = list(dict.fromkeys(one.name for one in dataset.keys if one.dims))
    times = [one.name for one in dataset.coordinates if len(one.dims) == 1 and one.times]
    hint = nearest(stem or name, names)
    if times and (field := parsing.canonical(field)) in DATE_FIELDS:
        hint = f" Did you mean {times[0]}.{field}?"
    choices = f"Name a variable or coordinate, such as {named_few(names)}, or give" if names else "Give"
    if not names and not hint:
        hint = " A .npy has no names; through a pipe, --format nc keeps them."
    raise UsageError(f"--by: the input has no {stem or name!r}.{hint} {choices} another file with --ids.")


def by_ids(spec: SegmentSpec, ids: Values, missing: MissingSpec) -> Grouping:
    if ids.array.dtype.kind not in "biuf":
        raise UsageError(f"The ids hold {ids.array.dtype}, not integers. Number the groups from 0.")
    # Ids are never unpacked, and only their own markers make one missing.
    marks = Packing(ids.packing.fill, ids.packing.missing, unsigned=ids.packing.unsigned)
    decoding, _ = marks.resolved(ids.array.dtype, missing._replace(nodata=()))
    ignored = _ignored(spec, decoding.stored)
    return Grouping(ids.array, decoding, spec.unsorted, spec.num_segments, spec.compact, ignored)


def _ignored(spec: SegmentSpec, dtype: DType) -> tuple[Any, ...]:
    fits = [fitted(value, dtype) if dtype.kind in "biuf" else None for value in spec.ignored]
    for value, fit in zip(spec.ignored, fits, strict=True):
        notices.warn(f"--ignore-id {value} can't occur in {dtype} values, so it drops nothing.", fit is None)
    return tuple(fit for fit in fits if fit is not None)


class _Key(NamedTuple):
    """What rows are grouped by."""

    read: KeyReader
    dtype: DType
    name: str
    attributes: Mapping[str, Any]


def _key(key: Values, field: str | None) -> _Key:
    if field:
        if not (times := key.times):
            raise UsageError(
                f"--by {key.name}.{field}: {key.name} holds no dates. It needs units such as "
                "'days since 2000-01-01'."
            )
        read = partial(_date_field, key.decoding(), Clock.of(times), field)
        return _Key(read, INT64, field, {"long_name": field})
    if key.array.dtype.kind in "cV":
        raise UsageError(
            f"{key.label} holds {key.array.dtype}, which has no order. Group by numbers or text."
        )
    attributes = without_keys(reduced_attributes(key.attributes, "cell"), "cell_methods")
    if not key.holds_numbers:
        return _Key(_as_stored, key.array.dtype, key.base_name, attributes)
    decoding = key.decoding()._replace(skips=True)
    return _Key(decoding.decode, decoding.dtype, key.base_name, attributes)


def _as_stored(stored: Array) -> tuple[Array, None]:
    return stored, None


def _date_field(decoding: Decoding, clock: Clock, field: str, stored: Array) -> tuple[Array, Array | None]:
    hours, present = hours_of(decoding, clock, stored)
    return clock.field(hours, field), present


def hours_of(decoding: Decoding, clock: Clock, stored: Array) -> tuple[Array, Array]:
    counts, present = decoding.decode(stored)
    present = np.isfinite(counts) if present is None else present & np.isfinite(counts)
    return clock.hours(masked(counts, present, 0)), present


def by_values(spec: SegmentSpec, key: Values, field: str | None, budget: int) -> Grouping:
    read, dtype, name, attributes = _key(key, field)
    values, ignored = distinct(key.array, read, dtype, budget), _ignored(spec, dtype)
    values = values[~np.isin(values, ignored)] if ignored else values
    labels = MemoryArray(np.array(SEASONS)[values] if field == "season" else values)
    encoding = Encoding(as_characters=labels.dtype.kind in "SU")
    coordinate = Coordinate(array=labels, name=name, dims=(name,), attributes=attributes, encoding=encoding)
    return Grouping.numbered(key.array, partial(rows_among, values, read), coordinate)


def distinct(keys: Source, read: KeyReader, dtype: DType, budget: int) -> Array:
    """The values that are present, ascending."""
    found = np.zeros(0, dtype)
    for _, stored in keys.slabs():
        values, present = read(stored)
        found = np.union1d(found, values if present is None else values[present])
        # Merging takes a few copies. A short list is within what every process is allowed beyond the budget.
        if 4 * found.nbytes > budget + 2**24:
            raise WincliError(
                f"There are more than {len(found):,} groups, which {size_text(budget)} can't list. "
                "Raise --memory, or cut the values into --bins."
            )
    return found


def rows_among(groups: Array, read: KeyReader, stored: Array) -> Array:
    values, present = read(stored)
    places = np.searchsorted(groups, values)
    is_listed = groups.take(places, mode="clip") == values if len(groups) else False
    rows = np.where(is_listed, places, LEFT_OUT)
    return rows if present is None else np.where(present, rows, UNKNOWN)


def by_bins(spec: SegmentSpec, key: Values, field: str | None) -> Grouping:
    read, dtype, name, attributes = _key(key, field)
    if dtype.kind not in "biuf" or field == "season":
        raise UsageError(f"--bins cuts numbers, and {name or key.label} holds none. Drop --bins.")
    edges = np.array(spec.edges)
    attributes = only_keys(attributes, "units", "calendar")
    attributes["long_name"] = f"centre of the bin of {name or 'ids'}"
    bounds = Coordinate(array=CellBounds(MemoryArray(edges)), name="bin_bnds", dims=("bin", "bnds"))
    centres = Coordinate(
        array=Midpoints(MemoryArray(edges)), name="bin", dims=("bin",), attributes=attributes, bounds=bounds
    )
    return Grouping.numbered(key.array, partial(_bin_numbers, edges, _ignored(spec, dtype), read), centres)


def _bin_numbers(edges: Array, ignored: tuple[Any, ...], read: KeyReader, stored: Array) -> Array:
    """A bin holds its lower edge, and the last its upper one too."""
    values, present = read(stored)
    bins = np.searchsorted(edges[:-1], values, "right") - 1
    bins = np.where((bins >= 0) & (values <= edges[-1]) & ~np.isin(values, ignored), bins, LEFT_OUT)
    return bins if present is None else np.where(present, bins, UNKNOWN)
