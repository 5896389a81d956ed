"""The ids of a segment reduction: how they are read beside the data, and how many segments they make."""

from collections.abc import Hashable
from functools import cache, partial
from math import prod
from typing import Any

import numpy as np

from wincli import notices
from wincli.arrays import Array
from wincli.errors import UsageError
from wincli.geometry.axis import Reach
from wincli.geometry.boxes import Box, Grid, Layout, ceil_div, replaced
from wincli.geometry.tiling import Demand, choose_tiling, tiled_as
from wincli.kernels.compiled import is_compilable
from wincli.metadata.dataset import Variable
from wincli.metadata.decoding import MARKER_ATTRIBUTES, Decoding, resolve_decoding
from wincli.operations.segment.ids import LABEL_BYTES_PER_ID, Ids, Survey, Surveyor, check_in_range
from wincli.operations.segment.rows import Rows
from wincli.operations.segment.stages import Reading
from wincli.reducers.base import Reducer
from wincli.sources import MemoryArray, Source
from wincli.specs.reduction import MissingSpec
from wincli.specs.segment import SegmentSpec
from wincli.stages import Scout
from wincli.views.cells import Cells, Decoded
from wincli.views.shaped import WithLeadingAxis

# However wide the rows, a batch has this many, so that its partial states are much smaller than it.
_ROWS_PER_BATCH = 16
# An id, and a copy of it or the row's position.
_BYTES_PER_ID = 16
# NumPy's kernels hold a few states for each cell. Batches allow for these, whatever the reducer.
_STATE_COPIES, _USUAL_STATE_BYTES = 3, 16


class _Numbering(Source):
    """0, 1, 2, ..."""

    def __init__(self, size: int) -> None:
        self.dtype = np.dtype(np.int64)
        self.layout = Layout((size,), self.dtype.itemsize)

    def read(self, box: Box) -> Array:
        return np.arange(box[0].start, box[0].stop)


class Grouping:
    def __init__(
        self, spec: SegmentSpec, ids: Variable, missing: MissingSpec, scout: Scout, is_dry: bool
    ) -> None:
        if ids.array.dtype.kind not in "biuf":
            raise UsageError(f"The ids hold {ids.array.dtype}, not integers. Number the groups from 0.")
        self.spec, self.scout, self.shape = spec, scout, ids.array.shape
        self.array = ids.array if self.shape else WithLeadingAxis(ids.array)
        # Even a dry run must read the ids, unless the flags say how many segments there are.
        self.pretends = is_dry and spec.num_segments is not None
        # Ids are never unpacked, and only their own markers make one missing.
        marks = {
            key: value for key, value in ids.attributes.items() if key in (*MARKER_ATTRIBUTES, "_Unsigned")
        }
        with notices.collect():
            self.decoding = resolve_decoding(ids.array.dtype, marks, missing._replace(nodata=()))
        self._unpacked = cache(partial(scout.unpacked, self.array, self.pretends))
        self.surveys: dict[Hashable, Survey] = {}

    def regrouped(self, values: tuple[Any, ...], axis: int, grouped: Any) -> tuple[Any, ...]:
        """One value per axis of the data, as one per axis of the result."""
        return (*values[:axis], grouped, *values[axis + len(self.shape) :])

    def reading(self, source: Source, decoding: Decoding, axis: int, reducers: list[Reducer]) -> Reading:
        """For reducers that are all folds or all holistic. Surveys the ids, if these batches are new."""
        data = Decoded(source if self.shape else WithLeadingAxis(source), decoding)
        rank = len(self.array.shape)
        lists_labels = self.spec.compact or reducers[0].is_holistic
        demand = self._demand(data, axis, lists_labels, reducers[0].is_holistic)
        as_tiled = demand._replace(source=tiled_as(demand, self.scout.budget))
        sink = demand.plain_sink._replace(itemsize=0)
        grid, memory, _ = choose_tiling(as_tiled, sink, self.scout.budget)
        tile = replaced(grid.tile, axis, grid.tile[axis] * demand.reaches[axis].step)
        slab = (*tile[:axis], 1, *tile[axis + rank :])
        widest = max((one.record.itemsize for one in reducers if not data.compiles(one)), default=0)
        memory += (
            prod(tile)
            * _STATE_COPIES
            * max(widest - _USUAL_STATE_BYTES * (not is_compilable(data.decoding)), 0)
        )

        batches = Grid(self.array.shape, tile[axis : axis + rank])
        array = self._unpacked() if _straddles_chunks(batches, self.array.layout) else self.array
        ids = Ids(array, self.decoding, batches, self.spec.unsorted, lists_labels, not self.surveys)
        # For a few unsorted segments of known number, a survey would decide nothing.
        is_few = 0 < (self.spec.num_segments or 0) * prod(slab) <= prod(tile) and 0 not in data.shape
        key = batches.tile, lists_labels, self.spec.unsorted and is_few and not lists_labels
        if key not in self.surveys:
            self.surveys[key] = self._survey(ids, is_assumed=key[-1])
        survey = self.surveys[key]
        # The labels are in the parent and in every worker.
        rows = Rows(data, ids, survey, axis, self.spec.compact)
        return Reading(rows, demand, slab, memory + 4 * survey.labels.nbytes)

    def _demand(self, data: Cells, axis: int, lists_labels: bool, is_holistic: bool) -> Demand:
        shape, rank = tuple(max(size, 1) for size in data.shape), len(self.array.shape)
        rows = min(_ROWS_PER_BATCH, shape[axis]) if rank == 1 else 1
        per_id = _BYTES_PER_ID + LABEL_BYTES_PER_ID * lists_labels
        per_cell = 3 * data.layout.itemsize + ceil_div(per_id, prod(shape[:axis] + shape[axis + rank :]))
        if is_holistic or not is_compilable(data.decoding):
            per_cell += _STATE_COPIES * _USUAL_STATE_BYTES
        demand = Demand.copy(data.layout._replace(shape=shape))
        by_rows = Reach(shape[axis], ceil_div(shape[axis], rows), rows, rows)
        return demand._replace(reaches=replaced(demand.reaches, axis, by_rows), per_cell=per_cell)

    def _survey(self, ids: Ids, is_assumed: bool) -> Survey:
        if not is_assumed:
            surveyor = Surveyor(ids, self.scout.budget, self.pretends)
            self.scout.scan(surveyor.stage(), self.pretends)
            if not self.pretends:
                return surveyor.survey(self.spec.compact)
        return Survey.assumed(len(ids.batches), self.spec.num_segments or 0)

    def count_segments(self, data_cells: int) -> int:
        survey, id_count = next(iter(self.surveys.values())), prod(self.shape)
        if self.spec.compact:
            return len(survey.labels)
        needed = 0
        if (
            survey.assumed_segments is None
            and (filled := survey.highest[survey.lowest <= survey.highest]).size
        ):
            needed = int(filled.max()) + 1
        segments = needed if self.spec.num_segments is None else self.spec.num_segments
        check_in_range(needed - 1, segments)
        sparse = f"The ids ask for {segments:,} segments, nearly all empty. --compact leaves those out."
        if segments * max(data_cells, 1) >= 2**50 * max(id_count, 1):
            raise UsageError(sparse)
        if segments > 1000 * id_count + 10**6:
            notices.warn(sparse)
        return segments

    def labels(self) -> Source:
        """The id of each row of the result."""
        if not self.spec.compact:
            return _Numbering(self.count_segments(0))
        stored, survey = self.decoding.stored, next(iter(self.surveys.values()))
        return MemoryArray(survey.labels.astype(stored if stored.kind in "iu" else np.int64))


def _straddles_chunks(batches: Grid, layout: Layout) -> bool:
    sizes = zip(batches.tile, layout.chunks or (), layout.shape, strict=False)
    return any(length < min(chunk, size) for length, chunk, size in sizes)
