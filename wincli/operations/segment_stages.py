"""Dealing the rows of a segment reduction into shares whose tables fit the budget."""

from collections.abc import Iterator
from itertools import product
from math import prod

import numpy as np

from wincli.arrays import Array
from wincli.geometry.boxes import Box, Grid, Shape, ceil_div, leading_tile, overlap, replaced, split
from wincli.geometry.tiling import tile_limit
from wincli.operations.plan import Computed, Plan, Stage
from wincli.operations.segment_passes import CombineShares, ReduceShare, Rows, Share
from wincli.reducers.base import Fold, Listing

_BLOCKS_PER_SHARE = 8
_MOST_SHARES = 4096
# A share is this much larger than the partial states that the shares after it will store again.
_DATA_PER_OVERLAP = 4
# Ids, their order, and the indices that gather them.
_LISTING_BYTES_PER_ROW = 64


def plan_segments(
    plan: Plan, rows: Rows, corner: Shape, slab: Shape, block_memory: int, empty: object
) -> Computed:
    """`slab` and the blocks of the ids make the boxes in which the data is read."""
    reduction, axis = rows.reduction, rows.axis
    reducer, wanted = reduction.reducer, range(corner[axis])
    limit = tile_limit(plan.budget)
    if isinstance(reducer, Fold):
        record = reducer.record
        per_segment = prod(slab) * record.itemsize * (2 if len(reducer.fields) == 1 else 3) + 8
        shares = list(_fold_shares(rows, wanted, prod(slab), record.itemsize))
        most_segments = max(1, limit // per_segment)
        memory = per_segment * min(most_segments, max((len(share.segments) for share in shares), default=0))
        remedy = ""
    else:
        assert isinstance(reducer, Listing)
        record = np.dtype([("", reducer.dtype), ("", np.int64)])
        per_cell = max(reduction.decoding.dtype.itemsize, 4) * (2 + reduction.has_gaps) + reducer.scratch
        per_cell += _LISTING_BYTES_PER_ROW * reducer.needs_order
        largest = int(rows.survey.sizes.max(initial=1))
        narrow = leading_tile(slab, max(1, limit // (largest * per_cell)))
        if narrow != slab and rows.data.layout.chunks:
            rows = rows._replace(data=plan.unpack(rows.data))
        slab = narrow
        per_row = prod(slab) * (per_cell + 3 * record.itemsize) + _LISTING_BYTES_PER_ROW
        # Every share of unsorted ids reads them all, so there should be few; but enough for the workers.
        most_rows = max(
            _BLOCKS_PER_SHARE * prod(rows.ids.blocks.tile),
            prod(rows.ids.array.shape) // 8 * rows.ids.unsorted,
        )
        most_segments = max(1, min(limit // per_row, most_rows))
        shares = list(_listing_shares(rows, wanted, most_segments))
        memory = max(
            largest * prod(slab) * per_cell, min(most_segments, prod(rows.ids.array.shape)) * per_row
        )
        remedy = f"{reduction.name} needs all {largest:,} rows of the largest segment at once"

    stored = 0
    for place, share in enumerate(shares):
        shares[place] = share._replace(offset=stored - share.segments.start)
        stored += len(share.segments)
    partials = plan.new_spool(replaced(corner, axis, stored), record, False)
    exact_counts = not reduction.has_gaps and (reducer.needs_count or reduction.least_cells > 1)
    counts = plan.new_spool((stored,), np.dtype(np.int64 if exact_counts else bool), False)
    slabs = Grid(replaced(corner, axis, 1), slab)

    def tiles() -> Iterator[tuple[Share, Box]]:
        for share, place in product(shares, range(len(slabs))):
            for segments in split(share.segments, most_segments):
                yield share._replace(segments=segments), slabs[place]

    count = len(slabs) * sum(ceil_div(len(share.segments), most_segments) for share in shares)
    nbytes = rows.data.layout.nbytes + rows.ids.array.layout.nbytes
    task = ReduceShare(rows, record, counts.dtype).run
    cost = nbytes * (2 if isinstance(reducer, Fold) and not rows.data.layout.chunks else 10)
    plan.add(
        Stage("reduce rows", task, tiles(), count, memory + block_memory, cost, nbytes, (partials, counts)),
        remedy,
    )
    return CombineShares(partials, counts, shares, reduction, corner, axis, empty)


def _fold_shares(rows: Rows, wanted: range, columns: int, state_bytes: int) -> Iterator[Share]:
    """Runs of blocks. They depend on the ids and the flags alone, and so does the order of all arithmetic."""
    filled = np.flatnonzero(rows.survey.lowest <= rows.survey.highest)
    lowest, highest = rows.survey.lowest[filled], rows.survey.highest[filled]
    later_lowest, later_highest = _from_the_end(np.minimum, lowest), _from_the_end(np.maximum, highest)
    block_bytes = prod(rows.ids.blocks.tile) * (
        columns * rows.data.dtype.itemsize + rows.ids.array.dtype.itemsize
    )
    step = max(_BLOCKS_PER_SHARE, len(filled) // _MOST_SHARES)
    first, span = 0, range(0)
    for part in split(range(len(filled)), step):
        low, high = int(lowest[part.start : part.stop].min()), int(highest[part.start : part.stop].max()) + 1
        span = range(min(span.start, low), max(span.stop, high)) if span else range(low, high)
        if part.stop < len(filled):
            repeated = overlap(span, range(int(later_lowest[part.stop]), int(later_highest[part.stop]) + 1))
            if (part.stop - first) * block_bytes < _DATA_PER_OVERLAP * len(repeated) * columns * state_bytes:
                continue
        if segments := overlap(span, wanted):
            yield Share(segments, range(filled[first], filled[part.stop - 1] + 1), 0)
        first, span = part.stop, range(0)


def _from_the_end(ufunc: np.ufunc, values: Array) -> Array:
    return ufunc.accumulate(values[::-1])[::-1]


def _listing_shares(rows: Rows, wanted: range, most_rows: int) -> Iterator[Share]:
    """Runs of whole segments with at most so many rows, or one segment however large."""
    sizes = rows.survey.sizes
    segments = np.arange(len(sizes)) if rows.compact else rows.survey.labels.astype(np.int64)
    ends = np.cumsum(sizes)
    first = 0
    while first < len(segments) and segments[first] < wanted.stop:
        by_rows = np.searchsorted(ends, ends[first] - sizes[first] + most_rows, "right")
        by_span = np.searchsorted(segments, min(segments[first] + most_rows, wanted.stop))
        stop = max(first + 1, int(min(by_rows, by_span)))
        yield Share(range(segments[first], segments[stop - 1] + 1), range(len(rows.ids.blocks)), 0)
        first = stop
