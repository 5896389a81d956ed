"""Quantiles of many overlapping ranges of a line, in log(length) steps each, by a wavelet matrix."""

import numpy as np

from wincli.arrays import Array
from wincli.reducers.numbers import extremes, masked
from wincli.reducers.ranks import Quantile


def moving_quantile(
    reducer: Quantile, values: Array, present: Array | None, axis: int, firsts: Array, lengths: Array
) -> tuple[Array, Array]:
    """The quantile and the cell count of each range along `axis`."""
    lines = np.moveaxis(values, axis, -1)
    cells = lines.ravel()
    # The lines are laid end to end; no range crosses from one into the next.
    starts = (np.arange(0, cells.size, lines.shape[-1])[:, None] + firsts).ravel()
    stops = (starts.reshape(-1, len(firsts)) + lengths).ravel()

    def tally(marked: Array) -> Array:
        before = _running_count(marked)
        return before[stops] - before[starts]  # type: ignore[no-any-return]

    count = stops - starts
    if present is not None:
        present = np.moveaxis(present, axis, -1).ravel()
        cells, count = masked(cells, present, extremes(cells.dtype)[1]), tally(present)
    matrix = _WaveletMatrix(cells)
    result = reducer.interpolate(lambda rank: matrix.select(starts, stops, rank), count)
    if cells.dtype.kind == "f" and (nans := np.isnan(cells)).any():
        result[tally(nans) > 0] = np.nan
    shape = (*lines.shape[:-1], len(firsts))
    return np.moveaxis(result.reshape(shape), -1, axis), np.moveaxis(count.reshape(shape), -1, axis)


def _running_count(marked: Array) -> Array:
    before = np.zeros(len(marked) + 1, np.intp)
    before[1:] = marked
    return np.cumsum(before, out=before)


class _WaveletMatrix:
    """Level by level, the ranks of the cells are stably split by one bit, from the highest."""

    def __init__(self, cells: Array) -> None:
        order = np.argsort(cells)
        ranks = np.empty(len(cells), np.min_scalar_type(len(cells)))
        ranks[order] = np.arange(len(cells))
        self.zeros_before = []
        for bit in reversed(range((len(cells) - 1).bit_length())):
            is_zero = ranks & (1 << bit) == 0
            self.zeros_before.append(_running_count(is_zero))
            ranks = np.concatenate((ranks.compress(is_zero), ranks.compress(~is_zero)))
        self.last_level = cells[order[ranks]]

    def select(self, starts: Array, stops: Array, rank: Array) -> Array:
        """The cell of this rank in each range."""
        for zeros_before in self.zeros_before:
            low, high = zeros_before.take(starts), zeros_before.take(stops)
            zeros = high - low
            in_ones = (rank >= zeros).astype(np.intp)
            rank = rank - zeros * in_ones
            starts = low + in_ones * (starts - low - low + zeros_before[-1])
            stops = high + in_ones * (stops - high - high + zeros_before[-1])
        return self.last_level.take(starts, mode="clip")
