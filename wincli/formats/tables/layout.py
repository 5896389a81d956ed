"""How a text file is laid out, guessed from its first lines where the flags don't say."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise

from wincli import notices
from wincli.errors import WincliError
from wincli.formats.tables.spellings import MISSING, is_like_a_date, is_number, is_time_of_day, is_value
from wincli.records import NamedTuple
from wincli.specs.text import TextSpec
from wincli.wording import shorten

SAMPLED_LINES = 1000
# Any run of spaces and tabs.
BLANKS = " "
_DELIMITERS = (",", "\t", ";", "|", BLANKS)
# The number of its line, and its cells.
NumberedRow = tuple[int, list[str]]

csv.field_size_limit(2**26)


class TextLayout(NamedTuple):
    delimiter: str
    # That of the first row of values.
    first_line: int
    columns: int
    # How many cells most rows have. They may leave off empty ones, or end in a delimiter.
    width: int
    # Empty if there is no header.
    names: tuple[str, ...]
    # From a row below the header.
    units: tuple[str, ...]
    # The column of times of day that belong to the dates in the one before it.
    time_column: int | None
    # The first rows of values.
    sample: list[list[str]]


class _Header(NamedTuple):
    names: list[str]
    units: list[str]
    # The rows of values below it.
    rows: list[NumberedRow]


def numbered_rows(
    lines: Iterable[str], delimiter: str, first_line: int = 1, strict: bool = True
) -> Iterator[NumberedRow]:
    if delimiter == BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # An empty string would be both a line of spaces and a quoted empty cell.
    lines = ("\n" if line[0] == " " and line.isspace() else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)
    line = first_line
    try:
        for cells in reader:
            yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise csv.Error(f"{error} in line {line}") from error


def _sampled(lines: list[str], delimiter: str, first_line: int) -> list[NumberedRow]:
    """Return the rows from a line on, without comments, empty rows and Excel's note of the delimiter."""
    some = (line.replace("\r", "") or "\n" for line in lines[first_line - 1 :])
    return [
        (line, cells)
        for line, cells in numbered_rows(some, delimiter, first_line, strict=False)
        if "".join(cells).strip()
        and not is_comment(cells, delimiter)
        and not re.match(r"sep=.\s*$", lines[line - 1])
    ]


def is_comment(row: list[str], delimiter: str) -> bool:
    """Return whether a row is a comment, which starts with #.

    So may #N/A, a label such as #12, Excel's ##### for a cell that is too narrow, and the heading of a
    counter.
    """
    if not row[0].startswith("#") or row[0] in MISSING:
        return False
    if row[0] == "#" and delimiter != BLANKS and _used(row) > 1:
        return False
    is_overflow = re.fullmatch("#{4,}", row[0]) and any(map(is_number, row[1:]))
    return not ((row[0][1:2].isalnum() or is_overflow) and len(row) > 1 and all(map(is_value, row[1:])))


def _used(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _usual_width(rows: list[NumberedRow]) -> int:
    """Titles come first, so the last rows win a tie."""
    return Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]


def _fitness(delimiter: str, rows: list[NumberedRow]) -> tuple[bool, int, float]:
    """Commas and spaces also stand within cells, so any other delimiter wins if it makes a table at all."""
    width, last = _usual_width(rows), [cells for _, cells in rows[-50:]]
    fitting = [cells for cells in last if len(cells) == width]
    values = [is_value(cell) for cells in fitting for cell in cells[:200] if cell.strip()] or [False]
    is_table = width > 1 and any(values) and 2 * len(fitting) > len(last)
    return is_table and delimiter not in (",", BLANKS), sum(values), sum(values) / len(values)


def find_layout(lines: list[str], spec: TextSpec, label: str) -> TextLayout:
    above = spec.header if isinstance(spec.header, int) else 0
    delimiters = [spec.delimiter] if spec.delimiter else _DELIMITERS
    delimiter = _best_delimiter({one: _sampled(lines, one, above + 1) for one in delimiters}, label)
    rows = _sampled(lines, delimiter, above + 1)
    width = _usual_width(rows)
    if above:
        [(_, names)] = numbered_rows([lines[above - 1].removeprefix("# ")], delimiter, strict=False)
        header = _with_units(names, rows, label)
    elif spec.header == "none":
        header = _Header([], [], rows)
    elif rows[0][1][0] == "TOA5" and len(rows) > 4:  # Campbell's loggers: station, names, units, processing
        header = _Header(rows[1][1], rows[2][1], [row for row in rows if row[0] > 4])
    else:
        header = _guessed_header(rows, width, delimiter, label)
    names, sample = header.names, [cells for _, cells in header.rows]
    has_values = any(cell.strip() and is_value(cell) for cells in sample for cell in cells[:200])
    is_named = names and (width > 1 or len(names[0].split()) == 1)
    if not sample and len(names) > 1 and delimiter != BLANKS:
        raise WincliError(f"{label} has a header and no rows. Leave it out.")
    if not (has_values or (sample and (is_named or spec.header))):
        raise WincliError(
            f"{label} is text with no rows of numbers; line {rows[-1][0]} is "
            f"{shorten(lines[rows[-1][0] - 1])!r}. If its cells are parted, name the --delimiter."
        )
    width = _usual_width(header.rows)
    columns = max(_used(cells) for cells in (names, *(cells for cells in sample if len(cells) == width)))
    pairs = enumerate(pairwise(sample[0]), 1)
    times = (
        at for at, (day, time) in pairs if is_time_of_day(time) and is_like_a_date(day) and ":" not in day
    )
    names = [*names, *[""] * columns][:columns] if names else []
    timed = (at for at in times if not (names and re.search("(?i)dur|elapsed|length|span", names[at])))
    # A first row of empty cells is no row of the sample, but may be one of the table.
    first_line = max((line + 1 for line, _ in rows if line < header.rows[0][0]), default=above + 1)
    first_line = first_line if names and rows[0][1][0] != "TOA5" else header.rows[0][0]
    return TextLayout(
        delimiter, first_line, columns, width, tuple(names), tuple(header.units), next(timed, None), sample
    )


def _best_delimiter(readings: dict[str, list[NumberedRow]], label: str) -> str:
    if not (fitness := {one: _fitness(one, rows) for one, rows in readings.items() if rows}):
        raise WincliError(f"{label} has no rows. Check the step that should have written it, and --header.")
    if {BLANKS, ","} <= fitness.keys():
        last = readings[","][-1][1]
        if fitness[BLANKS][2] < fitness[","][2] or (len(last) > 1 and all(map(is_value, last))):
            del fitness[BLANKS]  # it would cut dates or labels apart
    return max(fitness, key=lambda one: fitness[one])


def _guessed_header(rows: list[NumberedRow], width: int, delimiter: str, label: str) -> _Header:
    start = _first_of_table(rows, width)
    above, (line, first) = rows[:start], rows[start]
    header = _Header([], [], rows[start:])
    if _is_header(first, [cells for _, cells in rows[start + 1 : start + 2]]):
        header = _with_units(first, rows[start + 1 :], label)
        if any(map(is_number, first)):
            notices.warn(
                f"Line {line} of {label} is taken for a header, though some of its cells are numbers. "
                "If it is none, add --header none."
            )
    elif above and len(above[-1][1]) == width - 1:
        header = header._replace(names=_short_header(above.pop(), rows[start:], delimiter, label))
    if above:
        notices.note(
            f"In {label}, what stands above line {min(line, above[-1][0] + 1)} is taken for a title; "
            "see --header."
        )
    return header


def _with_units(names: list[str], below: list[NumberedRow], label: str) -> _Header:
    if len(below) > 1 and _are_units(below[0][1], below[1][1]):
        notices.note(f"Line {below[0][0]} of {label} is taken for units.")
        return _Header(names, [cell.strip(" ()[]") for cell in below[0][1]], below[1:])
    return _Header(names, [], below)


def _are_units(cells: list[str], following: list[str]) -> bool:
    """Return whether a row has words where the next has numbers, and no label where that has text."""
    pairs = [(cell.strip(), below) for cell, below in zip(cells, following, strict=False)]
    has_values = any(is_number(cell) or is_like_a_date(cell) for cell in cells)
    has_labels = any(
        cell[:1].isalnum() and cell not in MISSING for cell, below in pairs if not is_value(below)
    )
    has_words = any(cell not in MISSING for cell, below in pairs if is_number(below))
    return len(cells) == len(following) > 1 and has_words and not (has_values or has_labels)


def _first_of_table(rows: list[NumberedRow], width: int) -> int:
    """Above it are titles: text of another width or in one cell, or text that an empty line sets apart."""
    used = max(_used(cells) for _, cells in rows if len(cells) == width)
    for place, (line, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell.strip()]
        if all(map(is_value, filled)):
            return place
        following = rows[place + 1 : place + 2]
        is_set_apart = (
            following and following[0][0] > line + 1 and not any(map(is_value, filter(None, following[0][1])))
        )
        is_padded = (
            used > 1
            and _used(cells) < used
            and len(filled) <= 2
            and following
            and not any(map(is_value, filter(None, following[0][1])))
        )
        is_lone = used > 2 and _used(cells) == 1
        # Rows may leave off their last cells, so a header may be wider than most.
        heads_short_rows = len(cells) > width > 1 and following and any(map(is_number, following[0][1]))
        fits = len(cells) == width or _used(cells) == used or heads_short_rows
        if fits and not (is_set_apart or is_padded or is_lone):
            return place
    return 0


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    is_counted = [cell.strip() for cell in first] == ["", *map(str, range(len(first) - 1))]
    if is_counted and first[1:] and below and below[0][0].strip() == "0":
        return True  # as pandas writes an array
    words = [place for place, cell in enumerate(first) if not is_value(cell)]
    if words and is_like_a_date(first[0]):  # a row of a log, whose other cells may be text
        return any(
            cells[place:] and is_value(cells[place]) and cells[place].strip()
            for place in words
            for cells in below[:1]
        )
    is_spoiled = any(map(is_number, first)) and all(re.search(r"[\d#]", first[place]) for place in words)
    return bool(words) and not is_spoiled


def _short_header(header: NumberedRow, rows: list[NumberedRow], delimiter: str, label: str) -> list[str]:
    """R names all columns but the first."""
    (line, names), cells = header, [cells for _, cells in rows]
    if names[1:]:
        return ["", *names]
    if (
        delimiter == ","
        and line + 1 == rows[0][0]
        and all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in cells)
    ):
        raise WincliError(
            f"Line {rows[0][0]} of {label}, {','.join(cells[0])}, may be two numbers or one with a decimal "
            "comma. Add --delimiter ';' for one number, or name both columns in the header."
        )
    return []
