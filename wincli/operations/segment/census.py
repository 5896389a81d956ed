"""Reading the ids ahead of the main plan, to learn how many segments there are and where their rows lie."""

from collections.abc import Hashable, Sequence
from math import prod
from typing import NamedTuple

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
from wincli.stages import Prepass
from wincli.views.shaped import WithLeadingAxis


class Census(NamedTuple):
    # For each batching, in the order given.
    rows: list[Rows]
    # The id of each row of the result.
    labels: Source


def take_census(groups: Grouping, batchings: Sequence[Batching], prepass: Prepass) -> Census:
    """Arrays that are read in the same batches share one survey."""
    # Even a dry run must read the ids, unless the flags say how many segments there are.
    pretends = prepass.is_dry and groups.segments is not None
    stored = groups.ids if groups.ids.shape else WithLeadingAxis(groups.ids)
    is_straddled = any(_straddles_chunks(one.batch, stored.layout) for one in batchings)
    # Ids that are turned or worked out are so only once.
    array = prepass.unpacked(stored, pretends) if is_straddled or groups.ids.sources else stored
    surveys: dict[Hashable, Survey] = {}
    rows: list[Rows] = []
    for one in batchings:
        batches = Grid(array.shape, one.batch)
        ids = Ids(
            array, groups.decoding, batches, groups.unsorted, one.lists_labels, not rows, groups.ignored
        )
        key = one.batch, one.lists_labels, _needs_survey(groups, one)
        if key not in surveys:
            surveyor = Surveyor(ids, prepass.budget, pretends) if key[-1] else None
            if surveyor:
                prepass.scan(surveyor.stage(), pretends)
            assumed = Survey.assumed(len(batches), groups.segments or 0)
            surveys[key] = surveyor.survey(groups.compact) if surveyor and not pretends else assumed
        rows.append(Rows(one.data, ids, surveys[key], one.axis, groups.compact, groups.time_order))
    if groups.compact:
        dtype = groups.decoding.stored
        return Census(
            rows, MemoryArray(rows[0].survey.labels.astype(dtype if dtype.kind in "iu" else np.int64))
        )
    data_cells = max(prod(one.data.shape) for one in batchings)
    return Census(rows, Ramp(_count_segments(groups, rows[0].survey, data_cells)))


def _straddles_chunks(batch: Shape, layout: Layout) -> bool:
    sizes = zip(batch, layout.chunks or (), layout.shape, strict=False)
    return any(length < min(chunk, size) for length, chunk, size in sizes)


def _needs_survey(groups: Grouping, batching: Batching) -> bool:
    """For a few unsorted segments of known number, it would decide nothing."""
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
