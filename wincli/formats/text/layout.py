"""How a text file is laid out, told from its first lines: its delimiter, header and decimal mark."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from wincli import notices
from wincli.errors import WincliError
from wincli.formats.text.cells import MISSING, as_number, is_like_a_date, is_number, is_time_of_day
from wincli.wording import shorten

SAMPLED_LINES = 1000
_BLANKS = " "
_DELIMITERS = (",", "\t", ";", "|", _BLANKS)
# The number of its line, and its cells.
NumberedRow = tuple[int, list[str]]


class TextLayout(NamedTuple):
    delimiter: str
    # Of the first row of values.
    first_line: int
    columns: int
    # Empty if there is no header.
    names: tuple[str, ...]
    # From a row below the header.
    units: tuple[str, ...] = ()
    # The column of times of day that belong to the dates in the one before it.
    time_column: int | None = None


def batches_in(
    lines: Iterable[str], delimiter: str, size: int, strict: bool = True
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """So many rows at a time, with the number of each one's line."""
    if delimiter == _BLANKS:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    # An empty string would be both a line of spaces and a quoted empty cell.
    lines = ("\n" if line[0] == " " and line.isspace() else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)
    done = 0
    while True:
        try:
            rows = list(islice(reader, size))
        except csv.Error as error:
            raise csv.Error(f"{error} in line {reader.line_num}") from error
        if not rows:
            return
        numbers: Sequence[int] = range(done + 1, reader.line_num + 1)
        if len(numbers) > len(rows):  # some cells span lines
            numbers = list(accumulate((1 + "".join(row).count("\n") for row in rows[:-1]), initial=done + 1))
        done = reader.line_num
        yield numbers, rows


def _sampled(lines: list[str], delimiter: str) -> list[NumberedRow]:
    """Without comments, empty rows and Excel's note of the delimiter."""
    batches = batches_in(lines, delimiter, len(lines), strict=False)
    rows = (row for numbers, cells in batches for row in zip(numbers, cells, strict=True))
    return [
        (line, cells)
        for line, cells in rows
        if _used(cells) and not is_comment(cells) and not re.fullmatch(r"sep=.\s*", lines[line - 1])
    ]


def is_comment(row: list[str]) -> bool:
    """A row may also begin with #N/A, a label such as #12, or Excel's ##### for a cell that is too narrow."""
    if not row[0].startswith("#") or row[0] in MISSING:
        return False
    is_overflow = re.fullmatch("#{4,}", row[0]) and any(map(is_number, row[1:]))
    return not ((row[0][1:2].isalnum() or is_overflow) and row[1:] and all(map(_is_value, row[1:])))


def _is_value(cell: str) -> bool:
    return cell.strip() in MISSING or is_number(cell) or is_like_a_date(cell) or is_time_of_day(cell)


def _used(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _usual_width(rows: list[NumberedRow]) -> int:
    """Titles come first, so the last rows win a tie."""
    return Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]


def _fitness(delimiter: str, rows: list[NumberedRow]) -> tuple[bool, int, float]:
    """Commas and spaces also stand within cells, so any other delimiter wins if it makes a table at all."""
    width, last = _usual_width(rows), [cells for _, cells in rows[-50:]]
    fitting = [cells for cells in last if len(cells) == width]
    values = [_is_value(cell) for cells in fitting for cell in cells[:200] if cell.strip()] or [False]
    is_table = width > 1 and any(values) and 2 * len(fitting) > len(last)
    return is_table and delimiter not in (",", _BLANKS), sum(values), sum(values) / len(values)


def find_layout(lines: list[str], label: str) -> TextLayout:
    readings = {one: _sampled(lines, one) for one in _DELIMITERS}
    readings = {one: rows for one, rows in readings.items() if rows}
    if not readings:
        raise WincliError(f"{label} has no rows. Check the step that should have written it.")
    fitness = {one: _fitness(one, rows) for one, rows in readings.items()}
    if _BLANKS in fitness and fitness[_BLANKS][2] < fitness.get(",", fitness[_BLANKS])[2]:
        del fitness[_BLANKS]  # it would cut dates or labels apart
    delimiter = max(fitness, key=lambda one: fitness[one])
    rows = readings[delimiter]
    width = _usual_width(rows)
    start = _first_of_table(rows, width)
    above, (line, first), below = rows[:start], rows[start], [cells for _, cells in rows[start + 1 :]]
    names: list[str] = []
    units: list[str] = []
    if _is_header(first, below):
        names, start = first, start + 1
        if any(map(is_number, first)):
            notices.warn(
                f"Line {line} of {label} is taken for a header, though some of its cells are numbers."
            )
        if below[1:] and _are_units(below[0], below[1]):
            units, start = [cell.strip(" ()[]") for cell in below[0]], start + 1
    elif above and len(above[-1][1]) == width - 1:
        names = _short_header(above.pop(), rows[start:], delimiter, label)
    if above:
        notices.note(
            f"In {label}, what stands above line {min(line, above[-1][0] + 1)} is taken for a title."
        )
    has_values = any(_is_value(cell) and cell.strip() for _, cells in rows[start:] for cell in cells[:200])
    if not (has_values or (names and rows[start:] and (width > 1 or len(names[0].split()) == 1))):
        raise WincliError(
            f"{label} is text with no rows of numbers; line {rows[-1][0]} is "
            f"{shorten(lines[rows[-1][0] - 1])!r}. "
            "Part the cells with commas, semicolons, tabs or spaces."
        )
    columns = max(
        _used(cells) for cells in (names, *(cells for _, cells in rows[start:] if len(cells) == width))
    )
    first_line = rows[start - 1][0] + 1 if names else line
    example = rows[start][1]
    pairs = enumerate(pairwise(example), 1)
    time_column = next(
        (at for at, (day, time) in pairs if is_like_a_date(day) and ":" not in day and is_time_of_day(time)),
        None,
    )
    names = [*names, *[""] * columns][:columns] if names else []
    return TextLayout(delimiter, first_line, columns, tuple(names), tuple(units), time_column)


def _are_units(cells: list[str], following: list[str]) -> bool:
    """Words, where the next row has numbers."""
    pairs = [cell.strip() for cell, below in zip(cells, following, strict=False) if is_number(below)]
    has_values = any(is_number(cell) or is_like_a_date(cell) for cell in cells)
    return len(cells) == len(following) > 1 and not has_values and any(cell not in MISSING for cell in pairs)


def _first_of_table(rows: list[NumberedRow], width: int) -> int:
    """Above it are titles: text of another width or in one cell, or text that an empty line sets apart."""
    used = max(_used(cells) for _, cells in rows if len(cells) == width)
    for place, (line, cells) in enumerate(rows):
        filled = [cell for cell in cells if cell.strip()]
        if all(map(_is_value, filled)):
            return place
        following = rows[place + 1 : place + 2]
        is_set_apart = (
            following
            and following[0][0] > line + 1
            and not any(map(_is_value, filter(None, following[0][1])))
        )
        is_padded = (
            used > 1
            and _used(cells) < used
            and len(filled) <= 2
            and following
            and not any(map(_is_value, filter(None, following[0][1])))
        )
        is_lone = used > 2 and _used(cells) == 1
        if (len(cells) == width or _used(cells) == used) and not (is_set_apart or is_padded or is_lone):
            return place
    return 0


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    is_counted = [cell.strip() for cell in first] == ["", *map(str, range(len(first) - 1))]
    if is_counted and first[1:] and below and below[0][0].strip() == "0":
        return True  # as pandas writes an array
    words = [place for place, cell in enumerate(first) if not _is_value(cell)]
    if words and is_like_a_date(first[0]):  # a row of a log, whose other cells may be text
        return any(
            cells[place:] and _is_value(cells[place]) and cells[place].strip()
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
            "comma. Name both columns in the header, or write decimal points."
        )
    return []


class DecimalMark:
    """A file's decimal mark, which is settled by the first cells that can be read only one way."""

    def __init__(self, delimiter: str, label: str) -> None:
        self.delimiter, self.label = delimiter, label
        self.mark, self.is_settled = ".", False
        # The first cell, such as 2,125 or 1.200, that was read on a guess, and its line.
        self.guessed: tuple[int, str] | None = None

    def learn(self, cells: Iterable[tuple[int, str]]) -> None:
        """Take in some cells, each with its line, before they are converted."""
        doubtful: dict[str, tuple[int, str]] = {}
        votes = Counter[str]()
        for line, cell in cells:
            marks = [mark for mark in ".," if as_number(cell, mark)] if "," in cell or "." in cell else []
            if len(marks) == 1:
                votes.update(marks)
            elif marks:
                doubtful.setdefault("," if "," in cell else ".", (line, cell))
        mark = self.mark
        if votes:
            mark, self.is_settled = "," if votes[","] > votes["."] else ".", True
        elif "," in doubtful:
            if self.delimiter != ";":
                raise self._doubt(*doubtful[","])
            mark = ","
        if self.guessed and mark != self.mark:
            raise self._doubt(*self.guessed)
        self.mark, self.guessed = mark, self.guessed or next(iter(doubtful.values()), None)

    def _doubt(self, line: int, cell: str) -> WincliError:
        mark = "comma" if "," in cell else "point"
        return WincliError(
            f"In line {line} of {self.label}, the {mark} of {cell.strip()} may "
            "mark decimals or thousands. Write decimal points, and no separator of thousands."
        )
