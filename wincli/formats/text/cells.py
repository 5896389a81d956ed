"""The cells of a text file as numbers and dates, in the ways that people spell them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from wincli import notices
from wincli.arrays import Array

MISSING = frozenset(
    ("", "NA", "N/A", "n/a", "na", "#N/A", "NULL", "null", "None", "NaT", "<NA>", "-", "--", "?")
)
_SPACES = "[ '\u00a0\u202f\u2019]"
# By the decimal mark: a whole part in groups of three.
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(?:(?:{other}|{_SPACES})\d{{3}})+(?:{re.escape(mark)}\d*)?")
    for mark, other in ((".", ","), (",", r"\."))
}
_PLAIN = re.compile(
    r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf(?:inity)?)", re.IGNORECASE | re.ASCII
)
_LIKE_A_DATE = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T_].*)?|\d{4}-\d\d|(?=.*\b\d{4}\b)[\w ,./:-]*\d[\w ,./:-]*"
)
_MONTH = re.compile(r"(?i)\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)")
_NUMERIC_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%Y-%m",
)
_NAMED_DAYS = ("%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%b %d, %Y", "%b %d %Y", "%Y-%b-%d", "%b %Y")
_DAYS = (*_NUMERIC_DAYS, *_NAMED_DAYS, *(form.replace("%b", "%B") for form in _NAMED_DAYS))
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
ISO = "ISO"


class BadCell(ValueError):
    """With its place among the cells given, and what it should have been."""


def as_number(cell: str, mark: str) -> str | None:
    """As Python spells it, if it is a number with this decimal mark."""
    text = cell.strip().replace("\u2212", "-")
    if _GROUPED[mark].fullmatch(text):
        text = re.sub(rf"[^-+\d{mark}]", "", text)
    elif mark == "," and "." in text:
        return None
    text = {"true": "1", "false": "0"}.get(text.lower(), text.replace(mark, "."))
    return text.lower().replace("d", "e") if _PLAIN.fullmatch(text) else None


def is_number(cell: str) -> bool:
    return bool(as_number(cell, ".") or as_number(cell, ","))


def is_like_a_date(cell: str) -> bool:
    found = _LIKE_A_DATE.fullmatch(cell.strip())
    return bool(found and (found[1] or re.fullmatch(r"\d{4}-\d\d", found[0]) or _MONTH.search(cell)))


def is_packed_date(cell: str) -> bool:
    return bool(re.fullmatch(r"[12]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])", cell.strip()))


def is_time_of_day(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)\d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M|Z|[-+][\d:]+)?", cell.strip()))


def numbers(cells: Sequence[str], mark: str) -> tuple[Array, bool]:
    """int64 if all are integers, else float64; and whether some are missing, and so NaN."""
    text = "".join(cells)
    # Python would take 1_2 for 12, and a point may part thousands.
    if "_" not in text and text.isascii() and not (mark == "," and "." in text):
        with suppress(ValueError):
            return _converted([cell.replace(",", ".") for cell in cells] if mark == "," else cells), False
    words = ["" if cell.strip() in MISSING else as_number(cell, mark) for cell in cells]
    if None in words:
        raise BadCell(words.index(None), "number" + " with a decimal comma, as others are" * (mark == ","))
    return _converted([word or "nan" for word in words]), "" in words


def _converted(words: Sequence[str]) -> Array:
    with suppress(ValueError, OverflowError):
        return np.fromiter(map(int, words), np.int64, len(words))
    values = np.fromiter(map(float, words), np.float64, len(words))
    large = (words[place].strip() for place in np.flatnonzero(abs(values) >= 2**53).tolist())
    rounded = sum(word.lstrip("+-").isdigit() and int(word) != float(word) for word in large)
    notices.warn("Integers that are rounded, since their column is read as float64: {count}.", rounded)
    return values


def date_forms(cells: Sequence[str]) -> list[str]:
    """Those that read all of these alike, or else each that reads them all."""
    known = list(dict.fromkeys(cell.strip() for cell in cells if cell.strip() not in MISSING))
    fitting: dict[bytes, str] = {}
    for form in (ISO, *_DAYS):
        with suppress(BadCell), notices.muted():
            dates(known[:1], form)
            fitting.setdefault(dates(known, form)[0].tobytes(), form)
            if form == ISO:
                break
    return list(fitting.values())


def dates(cells: Sequence[str], form: str) -> tuple[Array, str]:
    """Return the dates in the coarsest of days, seconds and microseconds that holds them, and their zone."""
    found: list[datetime | None] = []
    times = list(_TIMES)
    for place, cell in enumerate(map(str.strip, cells)):
        try:
            found.append(None if cell in MISSING else _date(cell, form, times))
        except ValueError:
            raise BadCell(place, "date like those above it") from None
    zone = " ".join(one.isoformat() for one in found if one and one.tzinfo and not cells[0].endswith("Z"))
    if any(one and one.tzinfo for one in found):
        found = [one.astimezone(UTC).replace(tzinfo=None) if one and one.tzinfo else one for one in found]
    values = np.array(found, "M8[us]")
    coarser = (values.astype(f"M8[{unit}]") for unit in "Ds")
    return next((one for one in coarser if np.array_equal(one, values, equal_nan=True)), values), zone


def _date(cell: str, form: str, times: list[str]) -> datetime:
    """The form of the time that fits moves to the front of `times`."""
    if midnight := "24:00" in cell and re.fullmatch(r"(.*[ T])24(:00(?::00)?)", cell):
        return _date(f"{midnight[1]}00{midnight[2]}", form, times) + timedelta(days=1)
    if form == ISO:
        return datetime.fromisoformat(cell)
    for place, time in enumerate(times):
        with suppress(ValueError):
            date = datetime.strptime(cell, form + time)
            times.insert(0, times.pop(place))
            return date
    raise ValueError(cell)
