"""Median, quantile and mode: read off each column once it is sorted."""

from collections.abc import Callable
from functools import cache

import numpy as np

from wincli.arrays import Array, DType
from wincli.reducers.base import Listing
from wincli.reducers.half import cast
from wincli.reducers.numbers import extremes, masked

# Up to this many rows, whole-row operations beat a call into NumPy for each column.
_NETWORK_ROWS = 32
# A run's length and its row fit one byte, four bits each.
_FEW_ROWS = 15


def _sorted_columns(cells: Array, present: Array | None) -> tuple[Array, Array]:
    """The columns in order, absent cells last, and the number present. Any NaN shows in the last row."""
    if cells.dtype == np.float16:
        cells = cast(cells, np.dtype(np.float32))
    count = np.array([len(cells)])
    if present is not None:
        cells, count = masked(cells, present, extremes(cells.dtype)[1]), present.sum(axis=0)
    if len(cells) > _NETWORK_ROWS or cells.shape[1] < 16 * len(cells):
        columns = np.ascontiguousarray(cells.T)
        columns.sort()
        return columns.T, count
    rows, spare = list(cells), np.empty_like(cells[0])
    for low, high in _sorting_network(len(rows)):
        np.minimum(rows[low], rows[high], out=spare)
        np.maximum(rows[low], rows[high], out=rows[high])
        rows[low], spare = spare, rows[low]
    return np.array(rows), count


@cache
def _sorting_network(size: int) -> list[tuple[int, int]]:
    """The pairs that Batcher's odd-even merge sort compares."""
    pairs = []
    for level in range((size - 1).bit_length()):
        run = 1 << level
        for gap in (run >> shift for shift in range(level + 1)):
            for start in range(gap % run, size - gap, 2 * gap):
                lows = range(start, min(start + gap, size - gap))
                pairs += [(low, low + gap) for low in lows if low // (2 * run) == (low + gap) // (2 * run)]
    return pairs


def _at_rank(ordered: Array, rank: Array) -> Array:
    rows, columns = ordered.shape
    if rank.size == 1:
        return ordered[rank[0]]  # type: ignore[no-any-return]
    row_step, column_step = (columns, 1) if ordered.flags.c_contiguous else (1, rows)
    places: Array = rank.astype(np.intp) * row_step + np.arange(columns) * column_step
    return ordered.ravel("K").take(places)


def _spoiled_by_nan(result: Array, ordered: Array) -> Array:
    if ordered.dtype.kind == "f" and (spoiled := np.isnan(ordered[-1])).any():
        return np.where(spoiled, np.nan, result)
    return result


class Quantile(Listing):
    """NumPy's linear method."""

    empty = np.nan

    def __init__(self, dtype: DType, quantile: float) -> None:
        self.dtype = dtype
        self.quantile = quantile

    def reduce(self, cells: Array, present: Array | None) -> Array:
        ordered, count = _sorted_columns(cells, present)
        return _spoiled_by_nan(self.interpolate(lambda rank: _at_rank(ordered, rank), count), ordered)

    def interpolate(self, at_rank: Callable[[Array], Array], count: Array) -> Array:
        position = np.maximum(count - 1, 0) * self.quantile
        rank = position.astype(np.intp)
        share = position - rank
        result = below = at_rank(rank)
        if share.any():
            wide = np.promote_types(self.dtype, np.float64)
            below, above = below.astype(wide), at_rank(rank + (share > 0)).astype(wide)
            gap = above - below
            result = np.where(share < 0.5, below + gap * share, above - gap * (1 - share))
            if not np.isfinite(gap).all():
                weighted = np.where(share > 0, below * (1 - share) + above * share, below)
                result = np.where(np.isfinite(gap), result, weighted)
        result = result.astype(self.dtype)
        return result if count.all() else np.where(count > 0, result, np.nan)


class Mode(Listing):
    empty = 0
    scratch = 36

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def reduce(self, cells: Array, present: Array | None) -> Array:
        ordered, count = _sorted_columns(cells, present)
        rows = np.arange(len(ordered))[:, None]
        repeats = ordered[1:] == ordered[:-1]
        if present is not None:
            repeats &= rows[1:] < count
        # The first row that ends a longest run holds the smallest of the most frequent values.
        if len(ordered) > _FEW_ROWS:
            run_starts = np.maximum.accumulate(rows[1:] * ~repeats, axis=0)
            lengths = rows[1:] - run_starts
            best = np.where(lengths.any(axis=0), lengths.argmax(axis=0) + 1, 0)
        else:
            length, score = np.zeros((2, ordered.shape[1]), np.uint8)
            for row, repeat in enumerate(repeats, 1):
                length = (length + 16) * repeat
                np.maximum(score, length + np.uint8(15 - row) * repeat, out=score)
            best = (15 - (score & 15)) * (score > 0)
        mode = _spoiled_by_nan(_at_rank(ordered, best), ordered).astype(self.dtype, copy=False)
        return mode if count.all() else masked(mode, count > 0, 0)
