"""Median, quantile and mode: read off each column once it is sorted."""

from collections.abc import Callable

import numpy as np

from wincli.arrays import Array, DType
from wincli.reducers.base import Listing
from wincli.reducers.numbers import extremes, masked

# Up to this many rows, whole-row operations beat a call into NumPy for each column.
_FEW_ROWS = 12


def _sorted_columns(cells: Array, present: Array | None) -> tuple[Array, Array]:
    """The columns in order, absent cells last, and the number present. Any NaN shows in the last row."""
    if cells.dtype == np.float16:
        cells = cells.astype(np.float32)
    count = np.array([len(cells)])
    if present is not None:
        cells, count = masked(cells, present, extremes(cells.dtype)[1]), present.sum(axis=0)
    if len(cells) > _FEW_ROWS:
        rows = np.ascontiguousarray(cells.T)
        rows.sort()
        return rows.T, count
    # Odd-even transposition: as many rounds of neighbour swaps as there are rows.
    for round_number in range(len(cells)):
        start = round_number % 2
        lower, upper = cells[start:-1:2], cells[start + 1 :: 2]
        least = np.minimum(lower, upper)
        np.maximum(lower, upper, out=upper)
        lower[...] = least
    return cells, count


def _at_rank(ordered: Array, rank: Array) -> Array:
    picked: Array = ordered[rank[0]] if rank.size == 1 else ordered[rank, np.arange(ordered.shape[1])]
    return picked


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
            best = (15 - score % 16) % 15
        mode = _spoiled_by_nan(_at_rank(ordered, best), ordered).astype(self.dtype, copy=False)
        return mode if count.all() else masked(mode, count > 0, 0)
