"""How rows are grouped."""

import math
import re
from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from wincli.errors import UsageError
from wincli.specs import parsing
from wincli.specs.axes import Axes, parse_axes
from wincli.specs.formulas import parse_cell_formula
from wincli.specs.parsing import Number
from wincli.wording import shorten

if TYPE_CHECKING:
    from wincli.arrays import Array


PERIODS = ("year", "season", "month", "day", "hour")
DATE_FIELDS = ("year", "season", "month", "dayofyear", "day", "hour")
SEASONS = ("DJF", "MAM", "JJA", "SON")
_MOST_BINS = 10**6


class SegmentSpec(NamedTuple):
    unsorted: bool = False
    num_segments: int | None = None
    axes: Axes | None = None
    compact: bool = False
    ignored: tuple[Number, ...] = ()
    # In place of ids: a name in the input, which may end in one of DATE_FIELDS; or one of PERIODS.
    by: str | None = None
    period: str | None = None
    edges: tuple[float, ...] = ()

    @property
    def key_names(self) -> tuple[str, ...]:
        """The names that --by may be referring to."""
        if not self.by:
            return ()
        with suppress(UsageError):
            return self.by, self.by.rpartition(".")[0], *parse_cell_formula(self.by, "--by").names
        return self.by, self.by.rpartition(".")[0]


def parse_segments(
    has_ids: bool,
    by: str | None,
    resample: object,
    bins: object,
    unsorted: bool,
    compact: bool,
    ignore_id: object,
    num_segments: object,
    axis: object,
    has_labels: bool = False,
) -> SegmentSpec:
    if has_labels:
        if has_ids:
            raise UsageError("--labels is short for --ids with some flags. Keep one of the two.")
        has_ids = unsorted = compact = True
        ignore_id = (0, *(() if ignore_id is None else parsing.numbers(ignore_id, "--ignore-id")))
    given = {"--ids": has_ids or None, "--by": by, "--resample": resample}
    if len(sources := [flag for flag, value in given.items() if value is not None]) != 1:
        problem = (
            f"{' and '.join(sources)} each say what the groups are." if sources else "No groups are given."
        )
        raise UsageError(f"{problem} Use one of --ids FILE, --by NAME and --resample month.")
    given |= {"--bins": bins, "--compact": compact or None, "--ignore-id": ignore_id}
    given["--num-segments"] = num_segments
    for flag, (meaning, others) in _EXCLUDED.items():
        if given[flag] is not None and (
            other := next((one for one in others if given[one] is not None), None)
        ):
            raise UsageError(f"{flag} gives one row per {meaning}, so {other} can't apply. Keep one.")
    return SegmentSpec(
        unsorted or not has_ids or bins is not None,
        None if num_segments is None else parsing.integer(num_segments, "--num-segments", 0),
        parse_axes(axis, "--axis"),
        compact,
        () if ignore_id is None else parsing.numbers(ignore_id, "--ignore-id"),
        by and by.strip(),
        None if resample is None else parsing.choice(resample, "--resample", PERIODS),
        () if bins is None else _edges(bins),
    )


# What a row is under each flag, and the flags that would say otherwise.
_EXCLUDED = {
    "--compact": ("id present", ["--num-segments"]),
    "--by": ("value present", ["--num-segments"]),
    "--resample": ("period", ["--num-segments", "--bins", "--ignore-id"]),
    "--bins": ("bin", ["--num-segments", "--compact"]),
}


def _edges(bins: object) -> tuple[float, ...]:
    is_range = isinstance(bins, str) and ":" in bins
    numbers = parsing.numbers(str(bins).split(":") if is_range else bins, "--bins")
    edges = [number for number in numbers if not isinstance(number, complex)]
    if len(edges) < max(len(numbers), 2) or (is_range and len(edges) != 3):
        raise UsageError(
            f"--bins {shorten(str(bins))} gives no edges. List them, as in 0,10,50, or give FIRST:LAST:STEP."
        )
    edges = _evenly_spaced(*edges) if is_range else edges
    for low, high in pairwise(edges):
        if not low < high:
            raise UsageError(f"--bins: the edges must rise, but {high} follows {low}. Put them in order.")
    return tuple(map(float, edges))


def _evenly_spaced(first: float, last: float, step: float) -> list[float]:
    """In decimal arithmetic, so that 0:1:0.1 has the edge 0.3 itself."""
    from fractions import Fraction

    typed = f"--bins {first}:{last}:{step}"
    if not (step > 0 and 0 < (last - first) / step <= _MOST_BINS):
        raise UsageError(f"{typed}: the edges must rise from FIRST to LAST, in up to {_MOST_BINS:,} steps.")
    start, span = Fraction(str(first)), Fraction(str(last)) - Fraction(str(first))
    count = round(span / Fraction(str(step)))
    if not math.isclose(count * step, span):
        below = float(start + span // Fraction(str(step)) * Fraction(str(step)))
        raise UsageError(
            f"{typed} doesn't end on an edge. End at {below:g} or {below + step:g}, or list the edges."
        )
    return [float(start + span * number / count) for number in range(count + 1)]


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
