"""How rows are grouped."""

import re
from typing import TYPE_CHECKING, NamedTuple

from wincli.errors import UsageError
from wincli.specs import parsing
from wincli.specs.axes import Axes, parse_axes
from wincli.wording import shorten

if TYPE_CHECKING:
    from wincli.arrays import Array


class SegmentSpec(NamedTuple):
    unsorted: bool = False
    num_segments: int | None = None
    axis: Axes | None = None
    compact: bool = False


def parse_segments(unsorted: bool, num_segments: object, axis: object, compact: bool) -> SegmentSpec:
    if compact and num_segments is not None:
        raise UsageError("--compact gives one row per id present, so --num-segments can't apply. Keep one.")
    count = None if num_segments is None else parsing.integer(num_segments, "--num-segments", 0)
    return SegmentSpec(unsorted, count, parse_axes(axis, "--axis"), compact)


def is_id_list(text: str) -> bool:
    """A list starts like a number, and has no suffix or name as an address does."""
    starts_like_one = re.match(r"[\ufeff\s(\[]*(?:[-+\u2212]?\.?\d|[)\]]|$)", text)
    return "\n" in text.strip() or bool(starts_like_one and not re.search(r"\.[A-Za-z]|[:/]", text))


def parse_id_list(text: str) -> "Array":
    """Ids typed on the command line: a list, or nested lists for ids that span several axes."""
    import numpy as np

    values: Array
    if text.count("[") > 1:
        from ast import literal_eval

        try:
            values = np.array(literal_eval(text.strip()), object)
        except (SyntaxError, ValueError):
            raise UsageError(f"--ids {shorten(text)} is no nested list like [[0,1],[1,1]].") from None
    else:
        values = np.array(parsing.entries(text, "--ids"), object)
    ids = [parsing.integer(value, "--ids") for value in values.flat]
    try:
        return np.array(ids, np.int64 if max(ids, default=0) < 2**63 else np.uint64).reshape(values.shape)
    except OverflowError:
        raise UsageError(f"--ids: {max(ids, key=abs)} doesn't fit 64 bits. Renumber the ids.") from None
