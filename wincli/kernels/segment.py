"""Reducing rows by id. Values are (rows, columns); ids are one per row, and count from 0."""

from typing import Any

import numpy as np

from wincli.arrays import Array
from wincli.kernels.rows import fold_rows, run_starts
from wincli.reducers.base import Fold, Listing, State


def accumulate(fold: Fold, table: State, ids: Array, state: State) -> None:
    """Fold the state of each row into the table's row for its id."""
    if not fold.is_plain:
        _accumulate_jointly(fold, table, ids, state)
        return
    starts = run_starts(ids)
    for field, target, values in zip(fold.fields, table, state, strict=True):
        assert field.ufunc is not None
        fold_rows(field.ufunc, target, ids, values, starts)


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


class _Groups:
    def __init__(self, ids: Array, size: int) -> None:
        self.ids = ids
        self.size = size
        self.starts = run_starts(ids)

    def reduce(self, ufunc: np.ufunc, values: Array, identity: Any) -> Array:
        table = np.full((self.size, values.shape[1]), identity, values.dtype)
        fold_rows(ufunc, table, self.ids, values, self.starts)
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
    combined = fold.combine(tuple(target[rows] for target in table), fold.merge_cells(state, groups))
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
