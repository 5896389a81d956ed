"""--resample: the steps of a time axis, grouped into years, seasons, months, days or hours."""

from functools import partial
from math import prod

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, INT64, Array, on_axis
from wincli.decoding import Decoding
from wincli.errors import needs_memory
from wincli.mappings import without_keys
from wincli.model.attributes import reduced_attributes
from wincli.model.coordinate import Coordinate
from wincli.model.times import Clock
from wincli.model.values import Values
from wincli.operations.segment.groups import Grouping, distinct, hours_of, rows_among
from wincli.reducers.numbers import beyond_float64, extremes
from wincli.sources import MemoryArray, Ramp, Source
from wincli.views.mapped import Mapped
from wincli.wording import named_few

# A time, and its place in the order twice over.
_BYTES_PER_RANK = 32


def by_periods(period: str, time: Coordinate, placing: Values, budget: int) -> Grouping:
    """Group the steps of `time`. `placing` has the instant of each that decides its period."""
    assert time.times
    clock, steps, decoding = Clock.of(time.times), placing.array, placing.decoding()
    read = partial(_periods, decoding, clock, period)
    numbers = distinct(steps, read, INT64, budget)
    number, old_bounds = partial(rows_among, numbers, read), time.bounds_alike()
    rows = Mapped(number, INT64, steps)
    ends, counts = _extents(rows, len(numbers), steps, decoding)
    edges = clock.counts(np.stack([clock.period_starts(numbers + end, period) for end in (0, 1)], axis=1))
    _note_partial(
        period,
        decoding.as_floats(next(steps.slabs(), ((), np.zeros(0, steps.dtype)))[1]),
        counts,
        edges,
        clock,
    )
    # float64 would round times in nanoseconds.
    dtype = ends.dtype if ends.dtype.kind != "f" and beyond_float64(ends) else FLOAT64
    first, last = ends.astype(dtype).T
    stamps = first + ((last - first) / 2 if dtype.kind == "f" else (last - first) // 2)
    bounds = Coordinate(
        array=MemoryArray(edges.astype(dtype)), name=f"{time.base_name}_bnds", dims=(*time.dims, "bnds")
    )
    if old_bounds:
        outer, _ = _extents(rows, len(numbers), old_bounds.array, old_bounds.decoding())
        attributes = reduced_attributes(time.bounds.attributes if time.bounds else {}, "value")
        array = MemoryArray(outer.astype(dtype))
        bounds = Coordinate(
            array=array,
            name=old_bounds.base_name,
            dims=old_bounds.dims,
            attributes=without_keys(attributes, "units", "calendar"),
        )
    coordinate = Coordinate(
        array=MemoryArray(stamps),
        name=time.base_name,
        dims=time.dims,
        attributes=reduced_attributes(time.attributes, "value"),
        bounds=bounds,
        is_climatology=time.is_climatology,
    )
    return Grouping.numbered(steps, number, coordinate)


def time_order(time: Values, budget: int) -> Source | None:
    """Return the rank of each row by its time, or None if the rows are in that order. Ties keep theirs."""
    steps, decoding = time.array, time.decoding()
    rises = falls = True
    last = np.zeros(0, decoding.dtype)
    for _, stored in steps.slabs():
        values, present = decoding.decode(stored)
        values = np.concatenate((last, values.ravel() if present is None else values[present]))
        rises &= bool((values[1:] >= values[:-1]).all())
        falls &= bool((values[1:] < values[:-1]).all())
        last = values[-1:]
    count = prod(steps.shape)
    if rises:
        return None
    if falls and len(steps.shape) == 1:
        return Ramp(count, count - 1, -1)
    if count * _BYTES_PER_RANK > budget + 2**24:
        reason = f"first and last go by time, for which {count:,} rows must be put in order"
        raise needs_memory(count * _BYTES_PER_RANK, budget, reason)
    ranks = np.empty(count, np.int64)
    ranks[np.argsort(decoding.decode(steps.read_all())[0], axis=None, kind="stable")] = np.arange(count)
    return MemoryArray(ranks.reshape(steps.shape))


def _periods(decoding: Decoding, clock: Clock, period: str, stored: Array) -> tuple[Array, Array]:
    hours, present = hours_of(decoding, clock, stored)
    return clock.periods(hours, period), present


def _extents(rows: Source, periods: int, times: Source, decoding: Decoding) -> tuple[Array, Array]:
    """Return, for each period, the earliest and the latest of its times, and how many it has."""
    ends, counts = np.empty((periods, 2), decoding.dtype), np.zeros(periods, np.int64)
    ends[:] = extremes(decoding.dtype)[::-1]
    for box, stored in times.slabs():
        values, present = decoding.decode(stored)
        numbers = np.broadcast_to(on_axis(rows.read(box[:1]), 0, values.ndim), values.shape)
        kept = numbers >= 0 if present is None else present & (numbers >= 0)
        np.fmin.at(ends[:, 0], numbers[kept], values[kept])
        np.fmax.at(ends[:, 1], numbers[kept], values[kept])
        counts += np.bincount(numbers[kept], minlength=periods)
    return ends, counts


def _note_partial(period: str, some_times: Array, counts: Array, edges: Array, clock: Clock) -> None:
    """A period is partial if steps of the usual length would fill it further."""
    spacings = np.diff(np.unique(some_times[np.isfinite(some_times)]))
    if not spacings.size:
        return
    step, day = float(np.median(spacings)), np.ptp(clock.counts(np.array([0, 24])))
    step = 31 * day if 28 * day <= step <= 31 * day else step
    if len(partial_rows := np.flatnonzero((counts + 0.5) * step < np.ptp(edges, axis=1))):
        notices.note(
            f"Partial {period}s, which are kept: {len(partial_rows):,} of {len(counts):,}, in rows "
            f"{named_few(list(map(str, partial_rows)))}. --min-count N makes those of fewer steps missing."
        )
