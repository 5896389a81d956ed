"""What one tile of a segment reduction does.

The rows are dealt into shares. A first stage reduces each share to partial states for the ids that it spans,
and a second combines the shares in order and finishes. Sorted ids are merely shares that barely overlap.
"""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, DType, Readable, along, on_axis
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import Box, Shape, box_shape, overlap, replaced, shifted, split
from wincli.geometry.tiling import Demand
from wincli.kernels.compiled import compiles, stored_input
from wincli.kernels.compiled_segments import count_rows, fold_rows
from wincli.kernels.compiled_windows import reduce_columns
from wincli.kernels.segment import accumulate, list_segments
from wincli.metadata.decoding import Decoding
from wincli.operations.plan import Computed, Piece, without
from wincli.operations.reduction import Reduction
from wincli.operations.segment_rows import DealtRows, Rows, Share, StoredRows, is_first
from wincli.reducers.base import Fold, Listing, State, from_records, to_records

# What NumPy is given at a time, so that its temporaries stay in the cache.
_KERNEL_CELLS = 2**18
_LEAST_ROWS = 2**15


class _Block(NamedTuple):
    """Decoded rows, with their segments counted from the tile's first."""

    ids: Array
    values: Array
    present: Array | None
    positions: Array | None


class ReduceShare(NamedTuple):
    """The first stage: partial states and row counts for one share and slab."""

    rows: Rows | DealtRows
    reduction: Reduction
    axis: int
    record: DType
    count_dtype: DType

    def run(self, tile: tuple[Share, Box]) -> tuple[Piece, Piece]:
        share, slab = tile
        reducer, decoding, size = self.reduction.reducer, self.reduction.decoding, len(share.segments)
        counts = np.zeros(size, self.count_dtype) if is_first(slab) else None
        columns = box_shape(without(slab, [self.axis]))
        rows, first = self._counted(share, slab, counts), share.segments.start
        if isinstance(reducer, Fold):
            state = reducer.new_state((size, prod(columns)))
            if compiles(reducer, decoding):
                for ids, values, positions in rows:
                    fold_rows(reducer, state, stored_input(values, decoding), ids, first, positions)
            else:
                for ids, values, present, positions in _decoded(rows, decoding, first):
                    accumulate(reducer, state, ids, reducer.lift_present(values, positions, present))
        else:
            assert isinstance(reducer, Listing)
            state = _listed(reducer, _decoded(rows, decoding, first), size)
        stored = shifted(share.segments, share.offset)
        records = np.moveaxis(to_records(state, self.record).reshape(size, *columns), 0, self.axis)
        return (replaced(slab, self.axis, stored), records), None if counts is None else ((stored,), counts)

    def _counted(self, share: Share, slab: Box, counts: Array | None) -> Iterator[StoredRows]:
        for rows in self.rows.read(share, slab):
            if counts is not None:
                count_rows(counts, rows[0], share.segments.start)
            yield rows


def _decoded(rows: Iterator[StoredRows], decoding: Decoding, first: int) -> Iterator[_Block]:
    for ids, stored, positions in rows:
        for part in split(range(len(ids)), max(_LEAST_ROWS, _KERNEL_CELLS // stored.shape[1])):
            some = slice(part.start, part.stop)
            local = ids[some] - ids.dtype.type(first) if first else ids[some]
            yield _Block(
                local, *decoding.decode(stored[some]), None if positions is None else positions[some]
            )


def _listed(reducer: Listing, blocks: Iterator[_Block], size: int) -> State:
    # Copied, so that no mapping stays open. A lone segment, which may be huge, needs no ids.
    narrow = np.min_scalar_type(size)
    kept = [
        one._replace(ids=one.ids[: None if size > 1 else 0].astype(narrow), values=one.values.copy())
        for one in blocks
    ]
    ids, values, present, positions = (
        None if part[0] is None else np.concatenate(part) for part in zip(*kept, strict=True)
    )
    kept.clear()
    assert ids is not None and values is not None
    if size > 1 or positions is not None:
        ids = ids if size > 1 else np.zeros(len(values), narrow)
        return list_segments(
            reducer, ids, size, values, present, None if positions is None else positions.ravel()
        )
    count = np.full((1, values.shape[1]), len(values)) if present is None else present.sum(axis=0)[None]
    return reduce_columns(reducer, values, present)[None], count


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
        self.suits_threads = partials.suits_threads
        state_bytes = partials.dtype.itemsize
        source = partials.layout._replace(shape=shape)
        overlapping = partials.shape[axis] // max(shape[axis], 1)
        demand = Demand(source, tuple(map(AxisWindow.untouched, shape)), state_bytes, 4 * state_bytes + 32)
        self._set_layout(reduction.dtype, demand._replace(work_per_output=state_bytes * (1 + overlapping)))

    def read(self, box: Box) -> Array:
        reducer, axis, shape = self.reduction.reducer, self.axis, box_shape(box)
        if isinstance(reducer, Fold):
            state = reducer.new_state(shape)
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
        if not self.reduction.has_fill and is_first(without(box, [axis])):
            notices.warn(
                "Empty segments: {count}. Set their value with --fill VALUE, or drop them with --compact.",
                len(rows) - int(np.count_nonzero(rows)),
            )
        count = self.reduction.count_in(state)
        return self.reduction.finish(
            state, on_axis(rows, axis, len(box)) if count is None else count, self.empty
        )
