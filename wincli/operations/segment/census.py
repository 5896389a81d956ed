"""Reading the ids ahead of the main plan, to learn how many segments there are and where their rows lie."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from math import prod

import numpy as np

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.boxes import Grid, Layout, Shape
from wincli.operations.segment.batching import Batching
from wincli.operations.segment.groups import Grouping
from wincli.operations.segment.ids import Ids, check_in_range
from wincli.operations.segment.rows import Rows
from wincli.operations.segment.survey import Survey, Surveyor
from wincli.sources import MemoryArray, Ramp, Source
from wincli.views.shaped import WithLeadingAxis


def ids_to_read(groups: Grouping, batchings: Sequence[Batching]) -> tuple[Source, bool]:
    """Return the ids, and whether a copy of them pays: they are worked out, or batches cut across
    their chunks.
    """
    ids = groups.ids if groups.ids.shape else WithLeadingAxis(groups.ids)
    return ids, bool(groups.ids.sources) or any(_straddles_chunks(one.batch, ids.layout) for one in batchings)


class Census:
    """The surveys of the ids. Arrays that are read in the same batches share one.

    Its `stages` must run before it is asked for rows, unless it `is_dry`.
    """

    def __init__(
        self, groups: Grouping, array: Source, batchings: Sequence[Batching], budget: int, is_dry: bool
    ) -> None:
        self.groups, self.batchings, self.is_dry = groups, batchings, is_dry
        self.ids = [
            Ids(
                array,
                groups.decoding,
                Grid(array.shape, one.batch),
                groups.unsorted,
                one.lists_labels,
                not number,
                groups.ignored,
            )
            for number, one in enumerate(batchings)
        ]
        self.surveyors: dict[Hashable, Surveyor] = {}
        for one, ids in zip(batchings, self.ids, strict=True):
            if _needs_survey(groups, one) and (one.batch, one.lists_labels) not in self.surveyors:
                self.surveyors[one.batch, one.lists_labels] = Surveyor(ids, budget, is_dry)
        self.stages = [surveyor.stage() for surveyor in self.surveyors.values()]

    @cached_property
    def rows(self) -> list[Rows]:
        """The rows of each batching."""
        groups = self.groups
        surveys = {key: one.survey(groups.compact) for key, one in self.surveyors.items() if not self.is_dry}
        return [
            Rows(
                one.data,
                ids,
                surveys.get((one.batch, one.lists_labels))
                or Survey.assumed(len(ids.batches), groups.segments or 0),
                one.axis,
                groups.compact,
                groups.time_order,
            )
            for one, ids in zip(self.batchings, self.ids, strict=True)
        ]

    @cached_property
    def labels(self) -> Source:
        """The id of each row of the result."""
        survey, dtype = self.rows[0].survey, self.groups.decoding.stored
        if self.groups.compact:
            return MemoryArray(survey.labels.astype(dtype if dtype.kind in "iu" else np.int64))
        return Ramp(_count_segments(self.groups, survey, max(prod(one.data.shape) for one in self.batchings)))


def _straddles_chunks(batch: Shape, layout: Layout) -> bool:
    sizes = zip(batch, layout.chunks or (), layout.shape, strict=False)
    return any(length < min(chunk, size) for length, chunk, size in sizes)


def _needs_survey(groups: Grouping, batching: Batching) -> bool:
    """Return False for a few unsorted segments of known number, where a survey would decide nothing."""
    is_few = 0 < (groups.segments or 0) <= prod(batching.batch) and 0 not in batching.data.shape
    return not (groups.unsorted and is_few) or batching.lists_labels


def _count_segments(groups: Grouping, survey: Survey, data_cells: int) -> int:
    id_count, needed = prod(groups.ids.shape), 0
    if survey.assumed_segments is None and (filled := survey.highest[survey.lowest <= survey.highest]).size:
        needed = int(filled.max()) + 1
    segments = needed if groups.segments is None else groups.segments
    check_in_range(needed - 1, segments)
    sparse = f"The ids ask for {segments:,} segments, nearly all empty. --compact leaves those out."
    if segments * max(data_cells, 1) >= 2**50 * max(id_count, 1):
        raise UsageError(sparse)
    if segments > 1000 * id_count + 10**6:
        notices.warn(sparse)
    return segments
