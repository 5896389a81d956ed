"""Reducing rows by id. Values are (rows, columns); ids are one per row, and count from 0."""

from itertools import pairwise
from typing import Any

import numpy as np

from wincli.arrays import Array
from wincli.reducers.base import Fold, Listing, State
from wincli.reducers.half import cast

# A run of equal ids with this many cells is worth a call of its own.
_LONG_RUN = 2048
# Runs this long on average are reduced before they are scattered.
_SHORT_RUN = 8
# Cells scattered at a time, so that their widened copies stay in the cache.
_BLOCK = 2**16
# Rows added in their own type before the accumulator's takes over.
_GROUP = 16


def run_starts(ids: Array) -> Array | None:
    """The `changes`, unless the runs are too short to be of use."""
    sample = ids[:1024]
    if np.count_nonzero(sample[1:] != sample[:-1]) * 2 > len(sample):
        return None
    return changes(ids)


def changes(ids: Array) -> Array:
    """Where each run of equal ids starts."""
    return np.concatenate(([0], np.flatnonzero(ids[1:] != ids[:-1]) + 1))


def accumulate(fold: Fold, table: State, ids: Array, state: State) -> None:
    """Fold the state of each row into the table's row for its id."""
    if not all(field.ufunc for field in fold.fields):
        _accumulate_jointly(fold, table, ids, state)
        return
    starts = run_starts(ids)
    for field, target, values in zip(fold.fields, table, state, strict=True):
        assert field.ufunc is not None
        _accumulate_field(field.ufunc, target, ids, values, starts)


def _accumulate_field(ufunc: np.ufunc, table: Array, ids: Array, values: Array, starts: Array | None) -> None:
    rows, columns = values.shape
    if starts is None or rows < _SHORT_RUN * len(starts):
        _scatter(ufunc, table, ids, values)
    elif ufunc is np.add and values.dtype.char in "fd" and columns > 1 and rows >= 8 * _GROUP * len(starts):
        _add_in_groups(table, ids, values, starts)
    elif values.size >= _LONG_RUN * len(starts):
        runs = [ufunc.reduce(values[start:stop], 0, table.dtype) for start, stop in pairwise([*starts, rows])]
        _scatter(ufunc, table, ids[starts], np.array(runs))
    else:
        _scatter(ufunc, table, ids[starts], ufunc.reduceat(cast(values, table.dtype), starts, 0, table.dtype))


def _add_in_groups(table: Array, ids: Array, values: Array, starts: Array) -> None:
    """Long runs of floats. einsum adds narrow rows several times faster than sum does, and a group is so
    few rows that their own type is as accurate as a pairwise sum (test_a_long_float32_sum_is_accurate)."""
    grouped = len(ids) - len(ids) % _GROUP
    sums = np.einsum("ijk->ik", values[:grouped].reshape(-1, _GROUP, values.shape[1]))
    # A group that a run starts within is added row by row instead, as are the rows after the last group.
    is_loose = np.zeros(len(sums) + 1, bool)
    is_loose[starts[starts % _GROUP > 0] // _GROUP] = is_loose[-1] = True
    if not np.isfinite(sums).all():
        is_loose[:-1] |= ~np.isfinite(sums).all(axis=1)  # perhaps only an overflow
    sums[is_loose[:-1]] = 0
    loose = np.flatnonzero(is_loose.repeat(_GROUP)[: len(ids)])
    for part_ids, part in ((ids[:grouped:_GROUP], sums), (ids[loose], values[loose])):
        if len(part):
            firsts = changes(part_ids)
            _scatter(np.add, table, part_ids[firsts], np.add.reduceat(part.astype(table.dtype), firsts))


def count_rows(counts: Array, ids: Array) -> None:
    """Add each id's rows to its count or, for boolean counts, mark that it has some."""
    if counts.dtype == bool and len(counts) <= len(ids) and counts.all():
        return
    starts = run_starts(ids)
    present = (ids if starts is None else ids[starts]).astype(np.intp, copy=False)
    if counts.dtype == bool:
        counts[present] = True
    else:
        np.add.at(counts, present, 1 if starts is None else np.diff(starts, append=len(ids)))


def _scatter(ufunc: np.ufunc, table: Array, ids: Array, values: Array) -> None:
    columns = table.shape[1]
    if columns >= _LONG_RUN // 2:
        for row, cells in zip(ids.tolist(), values, strict=True):
            ufunc(table[row], cells, out=table[row], dtype=table.dtype, casting="unsafe")
        return
    # ufunc.at is fast only on 1-D arrays of one type, with indices of the native size.
    step = _BLOCK // columns
    for start in range(0, len(ids), step):
        index = ids[start : start + step].astype(np.intp, copy=False)
        if columns > 1:
            index = (index[:, None] * columns + np.arange(columns)).ravel()
        ufunc.at(
            table.reshape(-1), index, values[start : start + step].astype(table.dtype, copy=False).ravel()
        )


class _Groups:
    def __init__(self, ids: Array, size: int) -> None:
        self.ids = ids
        self.size = size

    def reduce(self, ufunc: np.ufunc, values: Array, identity: Any) -> Array:
        table = np.full((self.size, values.shape[1]), identity, values.dtype)
        _scatter(ufunc, table, self.ids, values)
        return table

    def spread(self, per_group: Array) -> Array:
        return per_group.take(self.ids, axis=0)


def _accumulate_jointly(fold: Fold, table: State, ids: Array, state: State) -> None:
    """For states whose fields depend on each other: merge the rows of each id, then combine once."""
    lowest, highest = int(ids.min()), int(ids.max())
    rows: slice | Array
    if highest - lowest < len(ids):
        rows, groups = slice(lowest, highest + 1), _Groups(ids.astype(np.intp) - lowest, highest - lowest + 1)
    else:
        rows, local = np.unique(ids, return_inverse=True)
        groups = _Groups(local, len(rows))
    combined = fold.combine(tuple(target[rows] for target in table), fold.merge(state, groups))
    for target, values in zip(table, combined, strict=True):
        target[rows] = values


def list_segments(
    reducer: Listing, ids: Array, size: int, values: Array, present: Array | None, index: Array | None
) -> State:
    """The result and the cell count of each of `size` segments. `index` orders the rows, if they aren't."""
    columns = values.shape[1]
    order = np.argsort(ids, kind="stable") if index is None else np.lexsort((index, ids))
    lengths = np.bincount(ids.astype(np.intp), minlength=size)
    starts = np.cumsum(lengths) - lengths
    results = np.full((size, columns), reducer.empty, reducer.dtype)
    counts = np.zeros((size, columns), np.int64)
    # Segments of one length make a rectangle, and there can't be many lengths.
    by_length = np.argsort(lengths, kind="stable")
    for alike in np.split(by_length, np.flatnonzero(np.diff(lengths[by_length])) + 1):
        length = lengths[alike[0]]
        if not length:
            continue
        rows = order[starts[alike] + np.arange(length)[:, None]]
        mask = None if present is None else present[rows].reshape(length, -1)
        counts[alike] = length if mask is None else mask.sum(axis=0).reshape(-1, columns)
        results[alike] = reducer.reduce(values[rows].reshape(length, -1), mask).reshape(-1, columns)
    return results, counts
