"""What one tile of a segment reduction does.

The rows are dealt into shares. A first stage reduces each share to partial states for the ids that it spans,
and a second combines the shares in order and finishes. Sorted ids are merely shares that barely overlap.
"""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, Readable, along, flat_indices, on_axis
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import Box, Shape, box_shape, overlap, replaced, shifted, split
from wincli.geometry.tiling import Demand
from wincli.kernels.segment import accumulate, count_rows, list_segments
from wincli.operations.plan import Computed, Piece
from wincli.operations.reduction import Reduction
from wincli.operations.segment_ids import Ids, Survey, check_in_range, places_of, report_dropped
from wincli.reducers.base import Fold, Listing, State, from_records, to_records

# What a kernel is given at a time, so that its temporaries stay in the cache.
_KERNEL_CELLS = 2**18
_LEAST_ROWS = 2**15


class Share(NamedTuple):
    segments: range
    blocks: range
    # Segment s of this share is stored at row s + offset of the partial states.
    offset: int


class _Block(NamedTuple):
    """Rows of the data: their segments, counted from the tile's first, and (rows, columns) of values."""

    ids: Array
    values: Array
    present: Array | None
    positions: Array | None


class Rows(NamedTuple):
    """The data as rows with ids. A slab is a box of the result with `range(1)` on the segment axis."""

    data: Readable
    ids: Ids
    survey: Survey
    axis: int
    compact: bool
    reduction: Reduction

    def blocks(self, share: Share, slab: Box, with_index: bool) -> Iterator[_Block]:
        segments, span = share.segments, slice(share.blocks.start, share.blocks.stop)
        lowest, highest = self.survey.lowest[span], self.survey.highest[span]
        wanted = (lowest <= highest) & (lowest < segments.stop) & (highest >= segments.start)
        for place in np.flatnonzero(wanted).tolist():
            block = share.blocks[place]
            ids, kept = self.ids.read(block, self.survey.drops[block])
            if self.survey.assumed_segments is not None:
                check_in_range(int(ids.max(initial=0)), self.survey.assumed_segments)
                if kept is not None and not segments.start and not any(cells.start for cells in slab):
                    report_dropped(len(kept) - len(ids))
            if self.compact:
                ids = places_of(ids, self.survey.labels)
            if lowest[place] < segments.start or highest[place] >= segments.stop:
                inside = (ids >= segments.start) & (ids < segments.stop)
                ids, kept = ids[inside], inside if kept is None else np.flatnonzero(kept)[inside]
            if not len(ids):
                continue
            row_box = self.ids.blocks[block]
            stored = self.data.read((*slab[: self.axis], *row_box, *slab[self.axis + 1 :]))
            row_axes = range(self.axis, self.axis + len(row_box))
            stored = np.moveaxis(stored, row_axes, range(len(row_box))).reshape(prod(box_shape(row_box)), -1)
            index = flat_indices(row_box, self.ids.array.shape).reshape(-1, 1) if with_index else None
            if kept is not None:
                stored, index = stored[kept], None if index is None else index[kept]
            for part in split(range(len(ids)), max(_LEAST_ROWS, _KERNEL_CELLS // stored.shape[1])):
                rows = slice(part.start, part.stop)
                local = ids[rows] - ids.dtype.type(segments.start) if segments.start else ids[rows]
                decoded = self.reduction.decoding.decode(stored[rows])
                yield _Block(local, *decoded, None if index is None else index[rows])


class ReduceShare(NamedTuple):
    """The first stage: partial states and row counts for one share and slab."""

    rows: Rows
    record: np.dtype[Any]
    count_dtype: np.dtype[Any]

    def run(self, tile: tuple[Share, Box]) -> tuple[Piece, Piece]:
        share, slab = tile
        reducer, axis = self.rows.reduction.reducer, self.rows.axis
        # Every slab has the same rows, so only the first counts them.
        counts = (
            None if any(cells.start for cells in slab) else np.zeros(len(share.segments), self.count_dtype)
        )
        blocks = self._counted(share, slab, counts)
        shape = (len(share.segments), prod(box_shape(slab)))
        if isinstance(reducer, Fold):
            state = reducer.identity(shape)
            for ids, values, present, index in blocks:
                accumulate(reducer, state, ids, reducer.lift_present(values, index, present))
        else:
            assert isinstance(reducer, Listing)
            state = self._listed(reducer, list(blocks), shape)
        stored = shifted(share.segments, share.offset)
        columns = box_shape(slab[:axis] + slab[axis + 1 :])
        records = np.moveaxis(to_records(state, self.record).reshape(len(stored), *columns), 0, axis)
        return (replaced(slab, axis, stored), records), None if counts is None else ((stored,), counts)

    def _counted(self, share: Share, slab: Box, counts: Array | None) -> Iterator[_Block]:
        reducer = self.rows.reduction.reducer
        # Blocks of ids with several axes don't come in row-major order.
        with_index = reducer.needs_index or (reducer.needs_order and len(self.rows.ids.array.shape) > 1)
        for block in self.rows.blocks(share, slab, with_index):
            if counts is not None:
                count_rows(counts, block.ids)
            if isinstance(reducer, Listing):
                # Copied, so that no mapping stays open; a lone segment needs no ids.
                block = block._replace(
                    ids=block.ids[: None if len(share.segments) > 1 else 0].copy(), values=block.values.copy()
                )
            yield block

    def _listed(self, reducer: Listing, blocks: list[_Block], shape: Shape) -> State:
        ids, values, present, index = (
            None if part[0] is None else np.concatenate(part) for part in zip(*blocks, strict=True)
        )
        blocks.clear()
        assert ids is not None and values is not None
        if shape[0] > 1 or index is not None:
            ids = ids.astype(np.intp) if shape[0] > 1 else np.zeros(len(values), np.intp)
            return list_segments(
                reducer, ids, shape[0], values, present, None if index is None else index.ravel()
            )
        count = np.full(shape, len(values)) if present is None else present.sum(axis=0, keepdims=True)
        return reducer.reduce(values, present).reshape(shape), count


class CombineShares(Computed):
    """The second stage: the result."""

    def __init__(
        self,
        partials: Readable,
        counts: Readable,
        shares: list[Share],
        reduction: Reduction,
        shape: Shape,
        axis: int,
        empty: Any,
    ) -> None:
        self.partials = partials
        self.counts = counts
        self.shares = shares
        self.reduction = reduction
        self.axis = axis
        self.empty = empty
        state_bytes = partials.dtype.itemsize
        source = partials.layout._replace(shape=shape)
        overlapping = partials.shape[axis] // max(shape[axis], 1)
        demand = Demand(source, tuple(map(AxisWindow.untouched, shape)), state_bytes, 4 * state_bytes + 32)
        self._set_layout(reduction.dtype, demand._replace(work_per_output=state_bytes * (1 + overlapping)))

    def read(self, box: Box) -> Array:
        reducer, axis, shape = self.reduction.reducer, self.axis, box_shape(box)
        if isinstance(reducer, Fold):
            state = reducer.identity(shape)
        else:
            assert isinstance(reducer, Listing)
            state = np.full(shape, reducer.empty, reducer.dtype), np.zeros(shape, np.int64)
        rows = np.zeros(shape[axis], self.counts.dtype)
        for share in self.shares:
            if segments := overlap(share.segments, box[axis]):
                stored = shifted(segments, share.offset)
                place = slice(segments.start - box[axis].start, segments.stop - box[axis].start)
                rows[place] += self.counts.read((stored,))
                targets = tuple(along(values, axis, place) for values in state)
                partial = from_records(self.partials.read(replaced(box, axis, stored)))
                combined = reducer.combine(targets, partial) if isinstance(reducer, Fold) else partial
                for target, values in zip(targets, combined, strict=True):
                    target[...] = values
        if not self.reduction.has_fill and not any(
            cells.start for other, cells in enumerate(box) if other != axis
        ):
            notices.warn(
                "Empty segments: {count}. Set their value with --fill VALUE, or drop them with --compact.",
                len(rows) - int(np.count_nonzero(rows)),
            )
        count = self.reduction.count_in(state)
        return self.reduction.finish(
            state, on_axis(rows, axis, len(box)) if count is None else count, self.empty
        )
