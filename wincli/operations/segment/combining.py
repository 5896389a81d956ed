"""The second stage of a segment reduction: the partial states are combined in order, and finalized."""

from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, along, on_axis
from wincli.geometry.boxes import Box, Layout, Shape, box_shape, overlap, replaced, shifted, without
from wincli.geometry.tiling import Demand
from wincli.operations.reduction import Reduction
from wincli.operations.segment.rows import Indices, Partition, is_first
from wincli.reducers.base import from_records
from wincli.sources import Source, View


class CombinePartitions(View):
    """The second stage: the result."""

    is_computed = True

    def __init__(
        self,
        partials: Source,
        counts: Source,
        partitions: list[Partition],
        wanted: "SegmentStatistic",
        shape: Shape,
    ) -> None:
        dtype = wanted.reduction.dtype
        super().__init__(partials, Layout(shape, dtype.itemsize, fortran=partials.layout.fortran), dtype)
        self.sources += (counts,)
        self.partitions, self.wanted = partitions, wanted

    def demand(self) -> Demand:
        axis, state_bytes = self.wanted.axis, self.source.dtype.itemsize
        overlapping = self.source.shape[axis] // max(self.shape[axis], 1)
        demand = Demand.copy(self.source.layout._replace(shape=self.shape))
        return demand._replace(
            per_output=4 * state_bytes + 32, work_per_output=state_bytes * (1 + overlapping)
        )

    def read(self, box: Box) -> Array:
        (reduction, axis, empty, _, report), (partials, counts) = self.wanted, self.sources
        state = reduction.reducer.new_state(box_shape(box))
        rows = np.zeros(len(box[axis]), counts.dtype)
        for partition in self.partitions:
            if segments := overlap(partition.segments, box[axis]):
                stored = shifted(segments, partition.offset)
                place = slice(segments.start - box[axis].start, segments.stop - box[axis].start)
                rows[place] += counts.read((stored,))
                targets = tuple(along(values, axis, place) for values in state)
                states = from_records(partials.read(replaced(box, axis, stored)))
                for target, values in zip(targets, reduction.reducer.combine(targets, states), strict=True):
                    target[...] = values
        if report and is_first(without(box, [axis])):
            expected = sum(int(row) in box[axis] for row in report.expected)
            notices.warn(report.text, len(rows) - int(np.count_nonzero(rows)) - expected)
        return reduction.finalize(state, on_axis(rows, axis, len(box)), empty)


class EmptyReport(NamedTuple):
    """The warning about segments without rows, other than those that are expected to have none."""

    text: str
    expected: frozenset[int] = frozenset()


class SegmentStatistic(NamedTuple):
    reduction: Reduction
    axis: int
    # The value of an empty segment, if not what the reducer makes of no cells.
    empty: Any
    indices: Indices | None = None
    report: EmptyReport | None = None
