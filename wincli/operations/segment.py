"""segment."""

from collections.abc import Callable, Iterable
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices, parsing
from wincli.arrays import Array, MemoryArray, Readable, WithLeadingAxis
from wincli.errors import UsageError
from wincli.geometry.axis import AxisWindow
from wincli.geometry.boxes import Box, Grid, Layout, Shape, ceil_div, replaced
from wincli.geometry.tiling import Demand
from wincli.kernels.compiled import compiles
from wincli.metadata.decoding import MARKER_ATTRIBUTES, resolve_decoding
from wincli.metadata.variable import Metadata, Variable
from wincli.operations.coordinates import follow
from wincli.operations.plan import Computed, Plan, Stage
from wincli.operations.reduction import ReduceFlags, Reduction
from wincli.operations.segment_ids import LABEL_BYTES_PER_ID, Ids, Survey, check_in_range
from wincli.operations.segment_rows import Rows
from wincli.operations.segment_stages import Reading, plan_segments
from wincli.parsing import listed
from wincli.reducers.base import Fold, Listing

# However wide the rows, a block has this many, so that its partial states are much smaller than it.
_ROWS_PER_BLOCK = 16
# An id, and a copy of it or the row's position.
_BYTES_PER_ID = 16


class SegmentFlags(NamedTuple):
    unsorted: bool = False
    num_segments: object = None
    axis: object = None
    compact: bool = False


class _Numbering(Readable):
    """0, 1, 2, ..."""

    def __init__(self, size: int) -> None:
        self.dtype = np.dtype(np.int64)
        self.layout = Layout((size,), self.dtype.itemsize)

    def read(self, box: Box) -> Array:
        return np.arange(box[0].start, box[0].stop)


class SegmentOperation:
    decodes = True

    def __init__(
        self, source: Variable, ids: Variable, flags: SegmentFlags, reduce_flags: ReduceFlags
    ) -> None:
        self.source = source
        self.flags = flags
        self.given_ids = ids
        if flags.compact and flags.num_segments is not None:
            raise UsageError(
                "--compact gives one row per id present, so --num-segments can't apply. Keep one."
            )
        self.segments = None
        if flags.num_segments is not None:
            self.segments = parsing.integer(flags.num_segments, "--num-segments", 0)
        self.axis = _grouped_axis(source, ids, flags)
        self.reduction = Reduction(reduce_flags, "sum", source, prod(ids.array.shape))
        self.dtype = self.reduction.dtype
        self.lists_labels = flags.compact or isinstance(self.reduction.reducer, Listing)
        # Ids are never unpacked, and only their own markers make one missing.
        marks = {k: v for k, v in ids.meta.attributes.items() if k in (*MARKER_ATTRIBUTES, "_Unsigned")}
        with notices.collect():
            self.id_decoding = resolve_decoding(
                ids.array.dtype, {} if reduce_flags.raw else marks, None, reduce_flags.skip_nan
            )

    def bind(self, plan: Plan, run: Callable[[Stage], Iterable[Any]], reads_ids: bool = True) -> None:
        """Survey the ids, which decide the shape. Without `reads_ids`, --num-segments must say it."""
        data, ids = self.source.array, self.given_ids.array
        if not ids.shape:
            data, ids = WithLeadingAxis(data), WithLeadingAxis(ids)
        row_axes = slice(self.axis, self.axis + len(ids.shape))
        data, block, self.block_memory = self._blocks(plan, data, len(ids.shape))
        self.slab = self._regrouped(block, 1, len(ids.shape))
        blocks = Grid(ids.shape, block[row_axes])
        reader = Ids(ids, self.id_decoding, blocks, self.flags.unsorted, self.lists_labels)
        if _straddles_chunks(blocks, ids.layout):
            reader = reader._replace(array=plan.unpack(ids))
            unpacking = plan.stages.pop()
            if reads_ids:
                list(run(unpacking))
        survey = Survey.assumed(len(blocks), self.segments or 0)
        # For a few unsorted segments of known number, a survey would decide nothing.
        is_few = 0 < (self.segments or 0) * prod(self.slab) <= prod(block) and 0 not in data.shape
        if not (self.flags.unsorted and is_few and not self.lists_labels):
            plan.all_stages.append(surveying := reader.survey_stage(plan.budget))
            if reads_ids:
                survey = reader.survey(run(surveying), plan.budget)
        if self.flags.compact:
            empty = survey.lowest > survey.highest
            places = (np.searchsorted(survey.labels, ends) for ends in (survey.lowest, survey.highest))
            survey = survey._replace(
                lowest=np.where(empty, 1, next(places)), highest=np.where(empty, 0, next(places))
            )
        reducer = self.reduction.reducer
        # Blocks of ids with several axes don't come in row-major order.
        with_positions = reducer.needs_index or (reducer.needs_order and len(ids.shape) > 1)
        self.rows = Rows(data, reader, survey, self.axis, self.flags.compact, with_positions)
        self.shape = self._regrouped(data.shape, self._count_segments(survey), len(ids.shape))

    def _regrouped(self, values: tuple[Any, ...], grouped: Any, id_rank: int) -> tuple[Any, ...]:
        """One value per axis of the data, as one per axis of the result."""
        return (*values[: self.axis], grouped, *values[self.axis + id_rank :])

    def _blocks(self, plan: Plan, data: Readable, id_rank: int) -> tuple[Readable, Shape, int]:
        """The data, the shape in which to read it, and the memory that one such block takes."""
        shape = tuple(max(size, 1) for size in data.shape)
        rows = min(_ROWS_PER_BLOCK, shape[self.axis]) if id_rank == 1 else 1
        windows = tuple(map(AxisWindow.untouched, shape))
        windows = replaced(
            windows, self.axis, AxisWindow(shape[self.axis], ceil_div(shape[self.axis], rows), rows, rows)
        )
        reducer = self.reduction.reducer
        state_bytes = reducer.record.itemsize if isinstance(reducer, Fold) else 8
        per_id = _BYTES_PER_ID + LABEL_BYTES_PER_ID * self.lists_labels
        per_cell = 3 * data.dtype.itemsize + ceil_div(per_id, prod(self._regrouped(shape, 1, id_rank)))
        if not (isinstance(reducer, Fold) and compiles(reducer, self.reduction.decoding)):
            per_cell += 3 * state_bytes
        demand = Demand(data.layout._replace(shape=shape), windows, per_cell, 0)
        sink = Layout(demand.shape, 0, fortran=data.layout.fortran)
        data = plan.suited(data, demand, sink, reducer.rounds)
        tiling = plan.tiling(demand._replace(source=data.layout._replace(shape=shape)), sink)
        return data, replaced(tiling.grid.tile, self.axis, tiling.grid.tile[self.axis] * rows), tiling.memory

    def _count_segments(self, survey: Survey) -> int:
        if self.flags.compact:
            return len(survey.labels)
        needed = 0
        if (
            survey.assumed_segments is None
            and (filled := survey.highest[survey.lowest <= survey.highest]).size
        ):
            needed = int(filled.max()) + 1
        segments = needed if self.segments is None else self.segments
        check_in_range(needed - 1, segments)
        sparse = f"The ids ask for {segments:,} segments, nearly all empty. --compact leaves those out."
        if segments * max(prod(self.source.array.shape), 1) >= 2**50 * max(
            prod(self.given_ids.array.shape), 1
        ):
            raise UsageError(sparse)
        if segments > 1000 * prod(self.given_ids.array.shape) + 10**6:
            notices.warn(sparse)
        return segments

    def result(self, plan: Plan, corner: Shape) -> Computed:
        empty = self.reduction.empty_values[self.flags.unsorted]
        # The labels are in the parent and in every worker.
        memory = self.block_memory + 4 * self.rows.survey.labels.nbytes
        reading = Reading(self.rows, Grid(replaced(corner, self.axis, 1), self.slab), memory)
        return plan_segments(plan, reading, self.reduction, corner, empty)

    def labels(self) -> Readable:
        """The id of each row of the result."""
        if not self.flags.compact:
            return _Numbering(self.shape[self.axis])
        stored = self.id_decoding.stored
        return MemoryArray(self.rows.survey.labels.astype(stored if stored.kind in "iu" else np.int64))

    def metadata(self, plan: Plan) -> Metadata:
        meta, id_rank = self.source.meta, len(self.given_ids.array.shape)
        dims = meta.dims or (None,) * len(self.source.array.shape)
        grouped = dims[self.axis : self.axis + id_rank]
        name = (grouped[0] if id_rank == 1 else None) or "segment"
        named = any(dims) or self.flags.compact
        labels = Variable(self.labels(), Metadata(name, {"long_name": "segment id"}, (name,)))
        chunks = meta.encoding.chunks
        if chunks:
            chunks = self._regrouped(chunks, prod(chunks[self.axis : self.axis + id_rank]), id_rank)
        result = meta._replace(
            attributes=self.reduction.attributes(self.source, same_grid=False),
            dims=self._regrouped(dims, name, id_rank) if named else (),
            encoding=meta.encoding._replace(chunks=chunks, shards=None, fill_value=None),
        )
        return follow(plan, result, grouped, lambda _: None, (labels,) if named else ())

    def facts(self) -> dict[str, Any]:
        return {
            "axis": self.axis,
            "ids_shape": list(self.given_ids.array.shape),
            "sorted": not self.flags.unsorted,
            "num_segments": self.shape[self.axis],
            **self.reduction.facts([]),
        }


def _straddles_chunks(blocks: Grid, layout: Layout) -> bool:
    sizes = zip(blocks.tile, layout.chunks or (), layout.shape, strict=False)
    return any(length < min(chunk, size) for length, chunk, size in sizes)


def _grouped_axis(source: Variable, ids: Variable, flags: SegmentFlags) -> int:
    """The first axis that the ids describe, once it is sure that they fit the data."""
    shape, id_shape = source.array.shape, ids.array.shape
    if ids.array.dtype.kind not in "biuf":
        raise UsageError(f"The ids hold {ids.array.dtype}, not integers. Number the groups from 0.")
    axes = (0,) if flags.axis is None else parsing.axes(flags.axis, len(shape), source.meta.dims, "--axis")
    if len(axes) != 1:
        raise UsageError(
            f"--axis {flags.axis} must name one axis. To group several, give ids of their shape."
        )
    if len(id_shape) != 1 and (axes[0] or not flags.unsorted):
        remedy = "Drop --axis" if flags.unsorted else "Add --unsorted"
        raise UsageError(
            f"The ids have shape ({listed(id_shape)}), but here they must be 1-D, one per row. "
            f"{remedy} to group by the leading axes, as with a label image."
        )
    if shape[axes[0] : axes[0] + len(id_shape)] != id_shape:
        if len(id_shape) == 1 and shape:
            raise UsageError(
                f"There are {id_shape[0]} ids, but axis {axes[0]} of the data ({listed(shape)}) has "
                f"{shape[axes[0]]} rows. Give one id per row, or pick another axis with --axis."
            )
        raise UsageError(
            f"The ids' shape ({listed(id_shape)}) must be the start of the data's, ({listed(shape)})."
        )
    return axes[0]
