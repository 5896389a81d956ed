"""A text file as arrays. Python's csv reads it once, a batch of rows at a time, into a spool."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import FLOAT64, Array
from wincli.errors import WincliError
from wincli.formats.container import Container, Entry
from wincli.formats.text import cells
from wincli.formats.text.layout import (
    SAMPLED_LINES,
    DecimalMark,
    TextLayout,
    batches_in,
    find_layout,
    is_comment,
)
from wincli.geometry.boxes import without
from wincli.model.zones import joined_zones
from wincli.sources import Source
from wincli.staging.raw import RawArray
from wincli.views.joined import joined
from wincli.wording import counted, shorten

ROW = "row"
_BATCH_CELLS, _SAMPLED_CHARACTERS = 2**17, 2**20


class _Column:
    """Or all columns of a file without a header."""

    def __init__(self, name: str | None, sample: Sequence[str], label: str) -> None:
        self.name, self.label = name, label
        self.attributes: dict[str, Any] = {}
        self.parts: list[Source] = []
        # Said only if the column is used.
        self.problem: str | None = None
        self.date_form: str | None = None
        known = [cell for cell in sample if cell.strip() not in cells.MISSING]
        some = known[:SAMPLED_LINES]
        self.holds_numbers = name is None or 2 * sum(map(cells.is_number, some)) >= len(some)
        if re.search("(?i)dat|time", name or "") and some and all(map(cells.is_packed_date, some)):
            self.holds_numbers, self.date_form = False, cells.ISO
        elif not self.holds_numbers and 2 * sum(map(cells.is_like_a_date, some)) > len(some):
            self._choose_form(known)

    def _choose_form(self, known: list[str]) -> None:
        forms = cells.date_forms(known) or cells.date_forms(known[:1])
        if len(forms) == 1:
            self.date_form = forms[0]
            return
        doubt = "may have the day or the month first" if forms else "are in no form that wincli reads"
        notices.warn(
            f"The dates in {self.name} of {self.label}, such as {shorten(known[0])}, {doubt}, and so stay "
            "text. Write them like 2024-01-31."
        )

    def converted(self, texts: Sequence[str], mark: str) -> Array:
        if self.holds_numbers:
            values, has_gaps = cells.numbers(texts, mark)
            # wincli's own tables say nan for a missing result.
            if has_gaps or (self.name is not None and np.isnan(values).any()):
                self.attributes["_FillValue"] = np.float64("nan")
            return values
        if not self.date_form:
            return np.array([text.strip() for text in texts])
        values, zone = cells.dates(texts, self.date_form)
        self.attributes |= joined_zones([self.attributes.get("utc_offsets"), zone])
        return values


class TextFile(Container):
    @property
    def date_columns(self) -> list[str]:
        return [one.name for one in self._columns if one.name and one.date_form and not one.problem]

    @property
    def is_table(self) -> bool:
        return self._columns[0].name is not None

    @cached_property
    def _columns(self) -> list[_Column]:
        try:
            with open(self.path, encoding="utf-8-sig", newline="") as file:
                layout = find_layout(file.readlines(_SAMPLED_CHARACTERS)[:SAMPLED_LINES], self.label)
                file.seek(0)
                return self._spooled(self._batches(file, layout), layout)
        except UnicodeDecodeError as error:
            line = (
                error.object[: error.start].rpartition(b"\n")[2]
                + error.object[error.start :].partition(b"\n")[0]
            )
            raise WincliError(
                f"{self.label} is not UTF-8, as in the line {shorten(line.decode(errors='replace'))!r}. Save "
                "it as that, or pipe it: iconv -f WINDOWS-1252 -t UTF-8 IN | wincli ... -"
            ) from error
        except csv.Error as error:
            raise WincliError(
                f"{self.label} is no table ({error}). Look for a quote that isn't closed."
            ) from error

    def _batches(
        self, file: Iterable[str], layout: TextLayout
    ) -> Iterator[tuple[Sequence[int], Sequence[list[str]]]]:
        """The rows of values, and the numbers of their lines."""
        self.empty_line: int | None = None
        self.first_value_line = last_line = 0
        for lines, rows in batches_in(file, layout.delimiter, max(_BATCH_CELLS // layout.columns, 64)):
            is_regular = lines[0] >= layout.first_line and set(map(len, rows)) == {layout.columns}
            if not is_regular or min(row[0] for row in rows) < "$":  # which an empty cell and a comment are
                kept = [row for row in zip(lines, rows, strict=True) if self._holds_values(*row, layout)]
                lines, rows = [line for line, _ in kept], [cells[: layout.columns] for _, cells in kept]
            if rows:
                self.first_value_line, last_line = self.first_value_line or lines[0], lines[-1]
                yield lines, rows
        if self.empty_line and self.empty_line < last_line:
            notices.warn(
                f"Empty rows in {self.label} are passed over, from line {self.empty_line} on. "
                "For a missing value, write NA."
            )

    def _holds_values(self, line: int, row: list[str], layout: TextLayout) -> bool:
        width = layout.columns
        if line < layout.first_line or (row and is_comment(row)):
            return False
        # In one column, "" is a missing cell. In several, a bare line can't be a row of such cells.
        if not "".join(row).strip() and not (width == 1 and row == [""]):
            if self.first_value_line and (row[1:] or width == 1):
                self.empty_line = self.empty_line or line
            return False
        if len(row) < width or "".join(row[width:]).strip():
            raise WincliError(
                f"Line {line} of {self.label} has {counted(len(row), 'cell')}, where the table has "
                f"{width}: {shorten(layout.delimiter.join(row))!r}. Mend or remove it."
            )
        self.first_value_line = self.first_value_line or line
        return True

    def _spooled(
        self, batches: Iterable[tuple[Sequence[int], Sequence[list[str]]]], layout: TextLayout
    ) -> list[_Column]:
        assert self.workspace
        columns: list[_Column] = []
        decimal = DecimalMark(layout.delimiter, self.label)
        with open(os.path.join(self.workspace.new_folder(), "cells"), "wb") as spool:
            for lines, table in batches:
                if at := layout.time_column:
                    for row in table:
                        row[at - 1 : at + 1] = [f"{row[at - 1].strip()} {row[at].strip()}".strip()]
                columns = columns or self._first_columns(layout, table)
                is_one_array = columns[0].name is None
                by_column = [list(chain.from_iterable(table))] if is_one_array else _by_column(table)
                if not decimal.is_settled:
                    pairs = zip(columns, by_column, strict=True)
                    decimal.learn(_with_marks([texts for one, texts in pairs if one.holds_numbers], lines))
                for column, texts in zip(columns, by_column, strict=True):
                    width = len(texts) // len(lines)
                    try:
                        values = column.converted(texts, decimal.mark)
                    except cells.BadCell as bad:
                        place, wanted = bad.args
                        column.problem = column.problem or (
                            f"In line {lines[place // width]} of {self.label}, {shorten(texts[place])!r} is "
                            f"no {wanted}. Mend it, or leave the cell empty if it is missing."
                        )
                        continue
                    shape = (len(lines), width) if width > 1 else (len(lines),)
                    column.parts.append(RawArray(spool.name, spool.tell(), shape, values.dtype))
                    spool.write(values.tobytes())
        return columns

    def _first_columns(self, layout: TextLayout, table: Sequence[list[str]]) -> list[_Column]:
        self.is_indexed = bool(layout.names) and not layout.names[0].strip()
        if not (layout.names or any(map(cells.is_like_a_date, table[0]))):
            return [_Column(None, (), self.label)]
        names: dict[str, None] = {}
        joined_away = [layout.time_column] if layout.time_column else []
        for number, given in enumerate(without(layout.names or [""] * layout.columns, joined_away), 1):
            name = " ".join(given.replace("/", "_").split()).strip(".") or f"column_{number}"
            while name in names or (name == ROW and number > 1):
                name = f"{name}_{number}"
            names[name] = None
        columns = [
            _Column(name, sample, self.label) for name, sample in zip(names, _by_column(table), strict=True)
        ]
        for column, unit in zip(columns, without(layout.units, joined_away), strict=False):
            column.attributes |= {"units": unit} if column.holds_numbers and unit not in cells.MISSING else {}
        return columns

    @cached_property
    def _arrays(self) -> dict[str | None, tuple[Entry, Source | str]]:
        """By name: each entry, and its values or why there are none."""
        columns, found = self._columns, {}
        has_coordinate = columns[1:] and (not columns[0].holds_numbers or self.is_indexed)
        rows = max(sum(part.shape[0] for part in column.parts) for column in columns)
        for column in columns:
            array = column.problem or joined(column.parts, 0)
            shape, dtype = ((rows,), FLOAT64) if isinstance(array, str) else (array.shape, array.dtype)
            entry = Entry(column.name and f"/{column.name}", shape, dtype, attributes=column.attributes)
            if column.name:
                scales = (f"/{columns[0].name}",) if has_coordinate and column is not columns[0] else ()
                entry = entry._replace(dims=(ROW,), scales=scales, unlimited=(True,))
            found[column.name] = entry, array
        if isinstance(problem := found[columns[0].name][1], str) and (has_coordinate or not columns[1:]):
            raise WincliError(problem)
        return found

    def entries(self, group: str = "/") -> list[Entry]:
        return [entry for entry, _ in self._arrays.values()]

    def find(self, name: str) -> Entry | None:
        found = self._arrays.get(name.strip("/")) or self._arrays.get(name.strip("/").replace("/", "_"))
        return found[0] if found else None

    def array(self, entry: Entry) -> Source:
        if isinstance(array := self._arrays[entry.base_name or None][1], str):
            raise WincliError(f"{array} To do without {entry.base_name}, pick the other columns with --vars.")
        return array


def _by_column(table: Sequence[list[str]]) -> list[list[str]]:
    flat, width = list(chain.from_iterable(table)), len(table[0])
    return [flat[column::width] for column in range(width)]


def _with_marks(columns: Sequence[list[str]], lines: Sequence[int]) -> Iterator[tuple[int, str]]:
    """Yield enough of the cells that hold a point or a comma to tell the decimal mark, with their lines."""
    for texts in columns:
        text, width = "".join(texts), len(texts) // len(lines)
        for mark in (mark for mark in ".," if mark in text):
            found = ((lines[place // width], cell) for place, cell in enumerate(texts) if mark in cell)
            yield from islice(found, SAMPLED_LINES)
