"""CF's times: counts of a unit since a date, in a calendar."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np

from wincli.arrays import Array
from wincli.errors import UsageError
from wincli.model.epochs import plain_epoch

_HOUR_NS = 3600 * 10**9
_SAME_CALENDAR = {
    "gregorian": "standard",
    "proleptic_gregorian": "standard",
    "365_day": "noleap",
    "366_day": "all_leap",
}
_HOURS_IN, _MONTHS_IN = {"hour": 1, "day": 24}, {"month": 1, "season": 3, "year": 12}
# Very coarse counts may well mean a half hour.
_MOST_MOVED_HOURS = 0.1
_DATE_ONLY = "T00:00:00"


def counts_since_a_date(attributes: Mapping[str, Any]) -> bool:
    return " since " in str(attributes.get("units"))


def spells_dates(attributes: Mapping[str, Any]) -> bool:
    """Return whether values are CDO's absolute time, in which 20000131 is followed by 20000201."""
    return " as %Y%m" in str(attributes.get("units"))


class TimeUnits(NamedTuple):
    units: str
    calendar: str

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> "TimeUnits | None":
        if not counts_since_a_date(attributes):
            return None
        found = cls(str(attributes["units"]), str(attributes.get("calendar", "standard")).lower())
        try:
            found.iso_dates(np.zeros(1))
        except (ValueError, TypeError):
            return None
        return found

    @property
    def is_in_nanoseconds(self) -> bool:
        return self.units.lstrip().lower().startswith("nano")

    def dates(self, counts: Array) -> list[Any]:
        """Return cftime's dates, which go down to microseconds."""
        import cftime

        unit, _, epoch = self.units.partition(" since ")
        unit = unit.strip().lower()
        counts = counts.astype(np.float64) if counts.dtype.kind == "f" else counts.astype(np.int64)
        if self.is_in_nanoseconds:
            counts, unit = counts // 1000, "microseconds"
        elif unit in ("week", "weeks"):
            counts, unit = counts * 7, "days"
        plain = f"{unit} since {plain_epoch(epoch)}"
        return list(cftime.num2date(counts, plain, self.calendar)) if len(counts) else []

    def iso_dates(self, counts: Array, with_time: bool = True) -> list[str]:
        texts = [date.isoformat() for date in self.dates(counts)]
        return texts if with_time else [text.removesuffix(_DATE_ONLY) for text in texts]

    def are_midnights(self, counts: Array) -> bool:
        return all(text.endswith(_DATE_ONLY) for text in self.iso_dates(counts))

    def shares_calendar(self, other: "TimeUnits") -> bool:
        return len({_SAME_CALENDAR.get(one.calendar, one.calendar) for one in (self, other)}) == 1

    def converted(self, counts: Array, other: "TimeUnits") -> Array:
        """Return the times as counts of the other units, in float64."""
        ours, theirs = Clock.of(self), Clock.of(other)
        days = ours.midnight.toordinal() - theirs.midnight.toordinal()
        shift = days * 24 * _HOUR_NS + ours.offset - theirs.offset
        return counts if self == other else counts * (ours.unit / theirs.unit) + shift / theirs.unit


class Clock(NamedTuple):
    """Times as whole hours since the midnight before their epoch, from which only days need a calendar."""

    # A date of cftime's.
    midnight: Any
    # In nanoseconds: the unit, and the epoch's time of day.
    unit: int
    offset: int

    @classmethod
    def of(cls, times: TimeUnits) -> "Clock":
        epoch, later = times.dates(np.arange(2))
        midnight, tick = epoch.replace(hour=0, minute=0, second=0, microsecond=0), timedelta(microseconds=1)
        unit = 1 if times.is_in_nanoseconds else 1000 * ((later - epoch) // tick)
        return cls(midnight, unit, 1000 * ((epoch - midnight) // tick))

    def hours(self, counts: Array) -> Array:
        """A float that only its own rounding keeps from a whole hour is taken for that hour."""
        if counts.dtype.kind != "f":
            wide = counts.astype(np.int64)
            microseconds = wide * (self.unit // 1000) if self.unit > 1 else wide // 1000
            return (microseconds + self.offset // 1000) // (_HOUR_NS // 1000)
        hours, is_whole = self._float_hours(counts)
        return np.where(is_whole, np.rint(hours), np.floor(hours)).astype(np.int64)

    def widened(self, counts: Array) -> Array:
        """Return times in float64. That no longer shows their rounding, so whole hours are made exact."""
        hours, is_whole = self._float_hours(counts)
        is_near = abs(hours - np.rint(hours)) < _MOST_MOVED_HOURS
        return np.where(is_whole & is_near, self.counts(np.rint(hours)), counts)

    def _float_hours(self, counts: Array) -> tuple[Array, Array]:
        hours = (counts.astype(np.float64) * self.unit + self.offset) / _HOUR_NS
        return hours, abs(hours - np.rint(hours)) <= float_rounding(counts) * (self.unit / _HOUR_NS)

    def counts(self, hours: Array) -> Array:
        return (hours * float(_HOUR_NS) - self.offset) / self.unit

    def period(self, fields: tuple[int, ...]) -> tuple[int, int]:
        """Where a partial date begins and ends, in nanoseconds from the epoch. Or else ValueError."""
        given = dict(zip(("year", "month", "day", "hour", "minute", "second"), fields, strict=False))
        start = self.midnight.replace(**{"month": 1, "day": 1} | given)
        if fields[2:]:
            stop = start + timedelta(**{f"{[*given][-1]}s": 1})
        else:
            month = 12 * start.year + start.month - 1 + (1 if len(fields) > 1 else 12)
            stop = self._date(self._first_day(month))
        first, last = (1000 * ((date - self.midnight) // timedelta(microseconds=1)) for date in (start, stop))
        return first - self.offset, last - self.offset

    def field(self, hours: Array, name: str) -> Array:
        """Return one of DATE_FIELDS for each time. Seasons count from DJF."""
        if name == "hour":
            return np.asarray(hours % 24)
        if name in ("day", "dayofyear"):
            days, places = np.unique(hours // 24, return_inverse=True)
            dates = map(self._date, days.tolist())
            return np.array([date.day if name == "day" else date.dayofyr for date in dates], np.int64)[places]
        years, months = np.divmod(self._months(hours), 12)
        return np.asarray({"year": years, "month": months + 1, "season": (months + 1) % 12 // 3}[name])

    def periods(self, hours: Array, period: str) -> Array:
        """The number of the one of PERIODS that each lies in."""
        if period in _HOURS_IN:
            return np.asarray(hours // _HOURS_IN[period])
        months = self._months(hours)
        return np.asarray((months + (period == "season")) // _MONTHS_IN[period])

    def period_starts(self, numbers: Array, period: str) -> Array:
        """Return the hour at which each numbered period starts."""
        if period in _HOURS_IN:
            return np.asarray(numbers * _HOURS_IN[period])
        months = numbers * _MONTHS_IN[period] - (period == "season")
        return 24 * np.array(list(map(self._first_day, months.tolist())), np.int64)

    def lengths_within_a_cycle(self, starts: Array, stops: Array) -> Array:
        """Return the lengths of a climatology's steps, whose bounds run from its first year to its last.

        A step's length is its mean over those years. One of a daily cycle is shorter than a day.
        """
        lengths = []
        for start, stop in zip(self.hours(starts).tolist(), self.hours(stops).tolist(), strict=True):
            first, last = self._date(start // 24), self._date(stop // 24)
            ends_before = (last.month, last.day, stop % 24) <= (first.month, first.day, start % 24)
            years = range(first.year, max(last.year - ends_before, first.year) + 1)
            days = [self._day_in(year + ends_before, last) - self._day_in(year, first) for year in years]
            hours = (stop - start) % 24
            lengths.append(hours or 24 * sum(days) / len(days))
        return np.asarray(np.array(lengths) * (_HOUR_NS / self.unit))

    def _day_in(self, year: int, date: Any) -> int:
        """Return the day that has the month and the day of a date in another year."""
        return self._first_day(12 * year + date.month - 1) + int(date.day) - 1

    def _months(self, hours: Array) -> Array:
        """Return months since the year 0. Dates are slow to make, so each month takes only one."""
        days, places = np.unique(hours // 24, return_inverse=True)
        months, start = np.empty(len(days), np.int64), 0
        while start < len(days):
            date = self._date(int(days[start]))
            month = 12 * date.year + date.month - 1
            stop = max(int(np.searchsorted(days, self._first_day(month + 1))), start + 1)
            months[start:stop], start = month, stop
        return months[places]

    def _first_day(self, month: int) -> int:
        year = month // 12 or (0 if self.midnight.has_year_zero else -1)
        return int((self.midnight.replace(year=year, month=month % 12 + 1, day=1) - self.midnight).days)

    def _date(self, day: int) -> Any:
        try:
            return self.midnight + timedelta(day)
        except (OverflowError, ValueError):
            raise UsageError(
                "Some times are too far from their epoch to be dates. Check their units."
            ) from None


def float_rounding(counts: Array) -> Array:
    """How far each may lie from the time that it stands for. A float64 has usually been converted."""
    return abs(np.spacing(counts)).astype(np.float64) * (4 if counts.itemsize == 8 else 0.51)
