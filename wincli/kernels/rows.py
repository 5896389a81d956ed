"""Folding rows into a table by id, with one ufunc. Values are (rows, columns); ids count from 0."""

from itertools import pairwise

import numpy as np

from wincli.arrays import Array
from wincli.reducers.half import cast

# A run of equal ids with this many cells is worth a call of its own.
_LONG_RUN = 2048
# Runs this long on average are reduced before they are scattered.
_SHORT_RUN = 8
# Up to this many columns are faster one by one than with an index for every cell.
_FEW_COLUMNS = 8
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


def fold_rows(ufunc: np.ufunc, table: Array, ids: Array, values: Array, starts: Array | None) -> None:
    """`starts` is `run_starts(ids)`."""
    rows, columns = values.shape
    if starts is None or rows < _SHORT_RUN * len(starts):
        _scatter(ufunc, table, ids, values)
    elif _by_column(values):
        _fold_runs(ufunc, table, ids, values, starts)
    elif ufunc is np.add and values.dtype.char in "fd" and columns > 1 and rows >= 8 * _GROUP * len(starts):
        _add_in_groups(table, ids, values, starts)
    elif values.size >= _LONG_RUN * len(starts):
        runs = [ufunc.reduce(values[start:stop], 0, table.dtype) for start, stop in pairwise([*starts, rows])]
        _scatter(ufunc, table, ids[starts], np.array(runs))
    else:
        _fold_runs(ufunc, table, ids, values, starts)


def _by_column(values: Array) -> bool:
    """Whether long columns lie together in memory, as in Fortran order or along the last axis."""
    rows, columns = values.shape
    return rows >= _LONG_RUN and columns > 1 and 0 < abs(values.strides[0]) < abs(values.strides[1])


def _paired(ufunc: np.ufunc, rows: Array) -> Array:
    """Adding two columns as one complex number gives the same sums in half the steps."""
    can_pair = ufunc is np.add and rows.dtype == np.float64 and rows.shape[1] % 2 == 0
    return rows.view(np.complex128) if can_pair and rows.flags.c_contiguous else rows


def _fold_runs(ufunc: np.ufunc, table: Array, ids: Array, values: Array, starts: Array) -> None:
    rows = _paired(ufunc, cast(values, table.dtype))
    _scatter(ufunc, table, ids[starts], ufunc.reduceat(rows, starts, 0, rows.dtype).view(table.dtype))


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
            _fold_runs(np.add, table, part_ids, part, changes(part_ids))


def _scatter(ufunc: np.ufunc, table: Array, ids: Array, values: Array) -> None:
    """ufunc.at is fast only on 1-D arrays of one type, with indices of the native size."""
    columns = table.shape[1]
    if columns <= _FEW_COLUMNS or _by_column(values):
        # The cells of one column of a wide table would each take a cache line.
        turned = np.asfortranarray(table) if columns > _FEW_COLUMNS and len(table) <= len(ids) else table
        for start in range(0, len(ids), _BLOCK):
            index = ids[start : start + _BLOCK].astype(np.intp, copy=False)
            for target, column in zip(turned.T, values[start : start + _BLOCK].T, strict=True):
                ufunc.at(target, index, cast(column, table.dtype))
        if turned is not table:
            table[...] = turned
    elif columns >= _LONG_RUN // 2:
        for row, cells in zip(ids.tolist(), values, strict=True):
            ufunc(table[row], cells, out=table[row], dtype=table.dtype, casting="unsafe")
    else:
        targets, step = _paired(ufunc, table), _BLOCK // columns
        offsets = np.arange(targets.shape[1])
        for start in range(0, len(ids), step):
            index = ids[start : start + step, None].astype(np.intp) * len(offsets) + offsets
            cells = cast(values[start : start + step], table.dtype).ravel()
            ufunc.at(targets.reshape(-1), index.ravel(), cells.view(targets.dtype))
