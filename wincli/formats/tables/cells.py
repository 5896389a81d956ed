"""A column of a table, and its converted cells in one batch of rows."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pyarrow.compute as pc

from wincli.arrays import Array
from wincli.formats.tables.arrow import ArrowArray, strings, to_arrow, to_mask
from wincli.formats.tables.spellings import MISSING
from wincli.records import NamedTuple


class Column(NamedTuple):
    """A column as the head of its file shows it. All the numbers of a text without a header are one."""

    name: str | None
    kind: Literal["numbers", "dates", "text"]
    attributes: Mapping[str, Any] = {}
    # Completes "NAME is ...", if the column can't be read.
    problem: str | None = None
    # Of dates in text: how the day is written, as strptime takes it.
    date_form: str | None = None
    # Whether its times have offsets from UTC, other than Z. Then all must, and otherwise none may.
    has_offsets: bool = False


class Cells(NamedTuple):
    # NumPy's numbers or dates, or Arrow's strings.
    values: Any
    has_gaps: bool = False
    # How many integers float64 has rounded.
    rounded: int = 0
    # Of local times: pairs of an instant and its offset from UTC, in microseconds; and whether all end in Z.
    offsets: Array | None = None
    is_in_utc: bool = False
    # The error that a command gets if it uses the column.
    problem: str | None = None


class Batch(NamedTuple):
    rows: int
    # For each column that was asked for.
    cells: list[Cells]


class BadCell(Exception):
    """The cell at this place is not what its column holds. `wanted` completes "CELL is ..."."""

    def __init__(self, place: int, wanted: str) -> None:
        self.place, self.wanted = place, wanted


_MISSING = strings(sorted(MISSING))


def known_cells(cells: ArrowArray) -> tuple[ArrowArray, Array]:
    """Return the cells that are not missing, without spaces around them, and where they are."""
    cells = pc.utf8_trim_whitespace(cells)
    present = to_mask(pc.invert(pc.is_in(cells, _MISSING))) & to_mask(pc.is_valid(cells))
    return cells if present.all() else pc.filter(cells, to_arrow(present)), present


def with_gaps(values: Array, present: Array, missing: Array) -> Array:
    """Return the values of the cells that are present in their places, in the type of `missing`."""
    whole = np.full(len(present), missing)
    whole[present] = values
    return whole
