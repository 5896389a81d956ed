"""--select: the cells whose coordinate lies in an interval."""

import math
from collections.abc import Iterator

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.errors import UsageError, nearest
from wincli.geometry.boxes import Box
from wincli.model.changes import Taken
from wincli.model.comparison import as_text
from wincli.model.coordinate import Coordinate
from wincli.model.dataset import Dataset
from wincli.model.times import Clock, TimeUnits, float_rounding
from wincli.operations.timeline import goes_by_bounds, step_lengths, step_middles
from wincli.specs.inputs import Interval
from wincli.wording import named_few


def cells_in(interval: Interval, coordinate: Coordinate, dataset: Dataset) -> Taken:
    coordinate = coordinate.as_counts()
    if coordinate.geographic == "longitude" and None not in interval.ends:
        return _round_the_circle(interval, coordinate)
    found = _cells_inside(interval, coordinate)
    middles = step_middles(coordinate) if coordinate.times else None
    by_middle = _cells_inside(interval, middles) if middles else found
    # An instant that holds no step's middle can only mean a stamp.
    is_stamp = bool(found) and not by_middle and _is_shorter_than_steps(interval, coordinate)
    if middles and by_middle != found and not is_stamp and goes_by_bounds(dataset, coordinate):
        found, coordinate = by_middle, middles
    return _picked(interval, coordinate, Taken(found))


def _cells_inside(interval: Interval, coordinate: Coordinate) -> tuple[range, ...]:
    found: list[range] = []
    for (cells,), values in _slabs(coordinate):
        for stretch in _stretches(np.flatnonzero(_are_inside(interval, coordinate, values)) + cells.start, 1):
            is_continued = bool(found) and found[-1].stop == stretch.start
            found.append(range(found.pop().start, stretch.stop) if is_continued else stretch)
    return tuple(found)


def _is_shorter_than_steps(interval: Interval, time: Coordinate) -> bool:
    times = time.times
    assert times
    clock = Clock.of(times)
    start, stop = _period(interval, clock, times)
    return bool(2 * (stop - start) / clock.unit < np.nanmin(step_lengths(time)))


def _picked(interval: Interval, coordinate: Coordinate, pick: Taken) -> Taken:
    assert isinstance(pick.cells, tuple)
    if not pick.cells:
        raise UsageError(f"{interval} matches nothing: {_what_there_is(interval, coordinate)}.")
    is_one_cell = interval.is_single and sum(map(len, pick.cells)) == 1
    return pick._replace(cells=pick.cells[0][0]) if is_one_cell else pick


def _slabs(coordinate: Coordinate) -> Iterator[tuple[Box, Array]]:
    """Yield the numbers of a coordinate, with NaN for those that are missing, or its text."""
    decoding = coordinate.decoding() if coordinate.holds_numbers else None
    for box, stored in coordinate.array.slabs():
        if not decoding:
            yield box, as_text(stored)
            continue
        values, present = decoding.decode(stored)
        yield box, values if present is None or present.all() else decoding.as_floats(stored)


def _stretches(cells: Array, step: int) -> list[range]:
    parts = np.split(cells, np.flatnonzero(np.diff(cells) != step) + 1)
    return [range(part[0], part[-1] + step, step) for part in parts if len(part)]


def _are_inside(interval: Interval, coordinate: Coordinate, values: Array) -> Array:
    if not coordinate.holds_numbers:
        low, high = interval.ends
        return np.asarray((values >= (low or "")) & (high is None or values <= high))
    if times := coordinate.times:
        clock = Clock.of(times)
        start, stop = _period(interval, clock, times)
        if values.dtype.kind != "f":
            return np.asarray((values >= -(-start // clock.unit)) & (values < -(-stop // clock.unit)))
        # A time that only its rounding keeps from midnight belongs to the new day.
        later = values.astype(np.float64) + float_rounding(values)
        return np.asarray((later >= start / clock.unit) & (later < stop / clock.unit))
    lowest, highest = sorted(_numbers(interval))
    if values.dtype.kind != "f":
        return np.asarray((values >= lowest) & (values <= highest))
    slack = _slack(values)
    return np.asarray((values + slack >= np.float64(lowest)) & (values - slack <= np.float64(highest)))


def _numbers(interval: Interval) -> list[float]:
    ends = zip(interval.ends, (-math.inf, math.inf), strict=True)
    return [limit if end is None else interval.number(end) for end, limit in ends]


def _slack(values: Array) -> Array:
    """How far each may lie from the decimal that it stands for. Many were once float32."""
    wide = values.astype(np.float64)
    is_single = np.array_equal(wide, wide.astype(np.float32), equal_nan=True)
    rounding = abs(wide) * 2.0**-23 * (wide % 1 != 0) if is_single else 2.0**-48 * np.nanmax(abs(wide))
    return np.asarray(rounding, np.float64)


def _period(interval: Interval, clock: Clock, times: TimeUnits) -> tuple[int, int]:
    periods = []
    for end, limit in zip(interval.ends, (-(10**30), 10**30), strict=True):
        fields = None if end is None else interval.date(end)
        try:
            periods.append(clock.period(fields) if fields else (limit, limit))
        except ValueError:
            raise UsageError(
                f"{interval}: the {times.calendar} calendar has no {end}. Check the date."
            ) from None
    return min(start for start, _ in periods), max(stop for _, stop in periods)


def _round_the_circle(interval: Interval, coordinate: Coordinate) -> Taken:
    """Take the longitudes eastward from the first end to the second, and number them as the ends are."""
    (west, east), turn = _numbers(interval), coordinate.turn
    if east < west:
        east += turn * math.ceil((west - east) / turn)
        notices.note(f"{interval} runs east across the seam, and is numbered from {west:g} to {east:g}.")
    values = coordinate.floats().read_all()
    slack = _slack(values)
    is_inside = (values + slack >= west) & (values - slack <= east)
    if not is_inside.all():  # a full turn has its first meridian once
        is_inside &= values + slack < west + turn
    turns = np.where(is_inside, 0, turn * np.ceil((west - values - slack) / turn))
    moved = values + turns
    cells = np.flatnonzero(is_inside | ((moved - slack <= east) & ~np.isin(moved, values[is_inside])))
    step = -1 if len(values) > 1 and (np.diff(values) < 0).mean() > 0.5 else 1
    if coordinate.is_dimension or coordinate.is_dispensable:
        # A grid that is closed has one meridian twice.
        cells = cells[np.unique(moved[cells], return_index=True)[1]][::step]
    parts = np.split(cells, np.flatnonzero(np.diff(turns[cells])) + 1)
    found = tuple(stretch for part in parts for stretch in _stretches(part, 1))
    return _picked(interval, coordinate, Taken(found, tuple(float(turns[one[0]]) for one in found)))


def _what_there_is(interval: Interval, coordinate: Coordinate) -> str:
    slabs = [values[values == values] for _, values in _slabs(coordinate)]
    if not any(map(len, slabs)):
        return f"{coordinate.name} has no values"
    if not coordinate.holds_numbers:
        labels = list(dict.fromkeys(slabs[0].tolist()))
        return (
            f"{coordinate.name} holds {named_few(labels)}.{nearest(interval.ends[0] or '', labels)}".rstrip(
                "."
            )
        )
    values, times = np.concatenate(slabs), coordinate.times
    if times:
        wanted = _period(interval, Clock.of(times), times)[0] / Clock.of(times).unit
    else:
        wanted = min(_numbers(interval), key=abs)
    shown = values[[values.argmin(), values.argmax(), abs(values.astype(np.float64) - wanted).argmin()]]
    lowest, highest, closest = times.iso_dates(shown, with_time=False) if times else map(str, shown)
    return f"{coordinate.name} runs from {lowest} to {highest}, and the nearest is {closest}"
