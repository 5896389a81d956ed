"""Dealing the rows of a segment reduction into shares whose tables fit the budget."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from wincli.arrays import Array, DType
from wincli.geometry.boxes import Box, Grid, Shape, ceil_div, leading_tile, overlap, replaced, split
from wincli.geometry.tiling import tile_limit
from wincli.kernels.compiled import compiles
from wincli.operations.plan import Computed, Plan, Stage, Sweep
from wincli.operations.reduction import Reduction
from wincli.operations.segment_passes import CombineShares, ReduceShare
from wincli.operations.segment_rows import DealtRows, Rows, Share
from wincli.reducers.base import Fold, Listing

_BLOCKS_PER_SHARE = 4
_MOST_SHARES = 4096
# A share is this much larger than the partial states that the shares after it will store again.
_DATA_PER_OVERLAP = 4
# Ids, their order, and the indices that gather them.
_LISTING_BYTES_PER_ROW = 48
# Copying the rows in order of share costs about as much as looking through them this many times.
_MOST_READINGS = 4


class Reading(NamedTuple):
    """How the data is read: in boxes made of a block of the ids and a slab of columns."""

    rows: Rows
    slabs: Grid
    # What one such box takes.
    memory: int


class _Deal(NamedTuple):
    rows: Rows | DealtRows
    slabs: Grid
    shares: list[Share]
    record: DType
    # A tile takes at most so many segments of a share, and this much memory.
    most_segments: int
    memory: int
    remedy: str = ""


def plan_segments(
    plan: Plan, reading: Reading, reduction: Reduction, corner: Shape, empty: object
) -> Computed:
    reducer, axis = reduction.reducer, reading.rows.axis
    wanted = range(corner[axis])
    deal = (
        _for_fold(plan, reading, reducer, wanted)
        if isinstance(reducer, Fold)
        else _for_listing(plan, reading, reduction, wanted)
    )
    shares, stored = [], 0
    for share in deal.shares:
        shares.append(share._replace(offset=stored - share.segments.start))
        stored += len(share.segments)
    data = reading.rows.data.layout
    partials = plan.new_spool(replaced(corner, axis, stored), deal.record, data.fortran)
    exact_counts = not reduction.has_gaps and (reducer.needs_count or reduction.least_cells > 1)
    counts = plan.new_spool((stored,), np.dtype(np.int64 if exact_counts else bool), False)

    def tiles() -> Iterator[tuple[Share, Box]]:
        for share in shares:
            for slab in deal.slabs:
                for segments in split(share.segments, deal.most_segments):
                    yield share._replace(segments=segments), slab

    count = len(deal.slabs) * sum(ceil_div(len(share.segments), deal.most_segments) for share in shares)
    nbytes = data.nbytes + reading.rows.ids.array.layout.nbytes
    task = ReduceShare(deal.rows, reduction, axis, deal.record, counts.dtype).run
    cost = nbytes * (2 if isinstance(reducer, Fold) and not data.chunks else 10)
    memory = deal.memory + reading.memory
    stage = Stage("reduce rows", task, tiles(), count, memory, cost, nbytes, (partials, counts), _sweep(deal))
    is_unlocked = reading.rows.data.suits_threads and reading.rows.ids.array.suits_threads
    stage = stage._replace(suits_threads=is_unlocked and compiles(reducer, reduction.decoding))
    plan.add(stage, deal.remedy, growth=memory // 3)
    return CombineShares(partials, counts, shares, reduction, corner, axis, empty)


def _sweep(deal: _Deal) -> Sweep | None:
    rows = deal.rows
    if not isinstance(rows, Rows) or not deal.shares or rows.axis != rows.data.layout.slowest_axis:
        return None

    def rows_of(share: Share) -> range:
        first, last = (rows.ids.blocks[share.blocks[end]][0] for end in (0, -1))
        return range(first.start, last.stop)

    longest = max(len(rows_of(share)) for share in deal.shares)
    return Sweep(rows.data, lambda tile: rows_of(tile[0]), longest)


def _for_fold(plan: Plan, reading: Reading, fold: Fold, wanted: range) -> _Deal:
    columns = prod(reading.slabs.tile)
    shares = list(_fold_shares(reading.rows, wanted, columns, fold.record.itemsize))
    per_segment = columns * fold.record.itemsize * (2 if len(fold.fields) == 1 else 3) + 8
    longest = max((len(share.segments) for share in shares), default=0)
    most_segments = max(1, min(tile_limit(plan.budget) // per_segment, longest))
    return _Deal(reading.rows, reading.slabs, shares, fold.record, most_segments, most_segments * per_segment)


def _for_listing(plan: Plan, reading: Reading, reduction: Reduction, wanted: range) -> _Deal:
    reducer, rows, limit = reduction.reducer, reading.rows, tile_limit(plan.budget)
    assert isinstance(reducer, Listing)
    record = np.dtype([("", reducer.dtype), ("", np.int64)])
    per_cell = max(reduction.decoding.dtype.itemsize, 4) * (2 + reduction.has_gaps) + reducer.scratch
    per_cell += _LISTING_BYTES_PER_ROW * rows.with_positions
    largest = int(rows.survey.sizes.max(initial=1))
    slab = leading_tile(reading.slabs.tile, max(1, limit // (largest * per_cell)))
    if slab != reading.slabs.tile and rows.data.layout.chunks:
        rows = rows._replace(data=plan.unpack(rows.data))
    slabs = Grid(reading.slabs.shape, slab)

    per_row = prod(slab) * (per_cell + 3 * record.itemsize) + _LISTING_BYTES_PER_ROW
    most_rows = max(1, min(limit // per_row, _BLOCKS_PER_SHARE * prod(rows.ids.blocks.tile)))
    shares = list(_listing_shares(rows, wanted, most_rows))
    memory = max(largest * prod(slab) * per_cell, min(most_rows, prod(rows.ids.array.shape)) * per_row)
    readings = sum(len(rows.blocks_of(share)) for share in shares) / max(len(rows.ids.blocks), 1)
    deals = readings > _MOST_READINGS and not rows.with_positions
    source = DealtRows.planned(plan, rows, shares, slabs, reading.memory) if deals else rows
    remedy = f"{reduction.name} needs all {largest:,} rows of the largest segment at once"
    return _Deal(source, slabs, shares, record, most_rows, memory, remedy)


def _fold_shares(rows: Rows, wanted: range, columns: int, state_bytes: int) -> Iterator[Share]:
    """Runs of blocks. They depend on the ids and the flags alone, and so does the order of all arithmetic."""
    block_bytes = prod(rows.ids.blocks.tile) * (
        columns * rows.data.dtype.itemsize + rows.ids.array.dtype.itemsize
    )
    if (assumed := rows.survey.assumed_segments) is not None:
        blocks = range(len(rows.ids.blocks) if wanted else 0)
        worthwhile = ceil_div(_DATA_PER_OVERLAP * assumed * columns * state_bytes, block_bytes)
        length = max(_BLOCKS_PER_SHARE, len(blocks) // _MOST_SHARES, worthwhile)
        yield from (Share(wanted, part) for part in split(blocks, length))
        return
    filled = np.flatnonzero(rows.survey.lowest <= rows.survey.highest)
    lowest, highest = rows.survey.lowest[filled], rows.survey.highest[filled]
    later_lowest, later_highest = _from_the_end(np.minimum, lowest), _from_the_end(np.maximum, highest)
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
            yield Share(segments, range(filled[first], filled[part.stop - 1] + 1))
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
        yield Share(range(segments[first], segments[stop - 1] + 1), range(len(rows.ids.blocks)))
        first = stop
