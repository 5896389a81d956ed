"""Segment ids: checking them, surveying which batches hold which, and reading them as rows of the result."""

from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np

from wincli import notices
from wincli.arrays import Array, flat_indices
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Box, Grid, ceil_div, split
from wincli.kernels.runs import Runs, find_runs
from wincli.kernels.segment import changes, run_starts
from wincli.metadata.decoding import Decoding
from wincli.sources import Source
from wincli.stages import Stage
from wincli.wording import size_text

_BATCHES_PER_TILE = 8
# What is found of a batch, with the copies that planning takes.
_BYTES_PER_BATCH = 64
# A label and its count, with the copies that merging them takes.
_BYTES_PER_LABEL = 72
# What listing its labels adds for each id of a batch: in the worker, and on the way to the parent.
LABEL_BYTES_PER_ID = 112


class _Summary(NamedTuple):
    lowest: int
    highest: int
    dropped: int
    # The position of the first id that is kept.
    first_position: int
    labels: tuple[Array, Array] | None


class Survey(NamedTuple):
    """By batch: the lowest and highest segment that it adds to, and whether it drops any rows."""

    lowest: Array
    highest: Array
    drops: Array
    # The ids present, ascending, and how many rows each has; only if they were asked for.
    labels: Array
    sizes: Array
    # Set if the ids are yet to be read and checked: any batch may hold any of this many segments.
    assumed_segments: int | None = None

    @classmethod
    def assumed(cls, batches: int, segments: int) -> "Survey":
        ends = np.uint64(0), np.uint64(min(max(segments - 1, 0), 2**63))
        lowest, highest, drops = (np.broadcast_to(value, batches) for value in (*ends, True))
        return cls(lowest, highest, drops, lowest[:0], lowest[:0], segments)


class Ids(NamedTuple):
    array: Source
    decoding: Decoding
    batches: Grid
    unsorted: bool
    lists_labels: bool
    # Ids may be read for several variables, and their dropped rows count once.
    reports: bool
    ignored: tuple[Any, ...] = ()

    def report_dropped(self, rows: int) -> None:
        notices.warn("Rows dropped for a negative or missing id: {count}.", rows * self.reports)

    def count_dropped(self, batch: int, kept: Array | None) -> int:
        """The rows that are not kept, less those that are meant to be ignored."""
        if kept is None:
            return 0
        if self.ignored:
            kept = kept | ~self._are_wanted(
                self.decoding.decode(self.array.read(self.batches[batch]))[0].reshape(-1)
            )
        return len(kept) - int(np.count_nonzero(kept))

    def _are_wanted(self, ids: Array) -> Array:
        tests: list[Array] = [ids != one if one == one else ids == ids for one in self.ignored]
        return reduce(np.logical_and, tests)

    def read(self, batch: int, may_drop: bool = True) -> tuple[Array, Array | None]:
        return self.read_box(self.batches[batch], may_drop)

    def read_box(self, box: Box, may_drop: bool = True) -> tuple[Array, Array | None]:
        """The ids that name a segment, flat, and which of the rows those are, if not all."""
        return self._named(self.array.read(box).reshape(-1), box, may_drop)

    def runs(self, batch: int) -> tuple[Array, Runs, int] | None:
        """Those that name a segment, with their ids, and the rows dropped. None if they save no work."""
        box = self.batches[batch]
        if not self.unsorted or self.array.dtype.kind == "f":
            return None
        stored = self.array.read(box).reshape(-1)
        if not (runs := find_runs(stored, len(box[-1]))):
            return None
        stored = stored.take(runs.starts)
        ids, kept = self._named(stored, box, True)
        if kept is None:
            return ids, runs, 0
        dropped = ~kept & self._are_wanted(self.decoding.decode(stored)[0]) if self.ignored else ~kept
        return ids, runs.where(np.flatnonzero(kept)), int(runs.lengths[dropped].sum())

    def _named(self, stored: Array, box: Box, may_drop: bool) -> tuple[Array, Array | None]:
        ids, kept = self.decoding.decode(stored)
        if self.ignored:
            kept = self._are_wanted(ids) if kept is None else kept & self._are_wanted(ids)
        if may_drop and self.unsorted and ids.dtype.kind in "if" and not ids.min() >= 0:
            kept = ~(ids < 0) if kept is None else kept & ~(ids < 0)
        if kept is not None and kept.all():
            kept = None
        if kept is not None:
            ids = ids[kept]
        if ids.dtype.kind == "f":
            whole = ids.astype(np.int64)
            if (whole != ids).any():
                place = int(np.argmax(whole != ids))
                raise UsageError(
                    f"The id {ids[place]!s} at position {self._position(box, kept, place)} is not a whole "
                    "number below 2^63. Ids are integers; -1 with --unsorted drops a row."
                )
            ids = whole
        return ids.view(np.uint8) if ids.dtype == bool else ids, kept

    def _position(self, box: Box, kept: Array | None, place: int) -> int:
        if kept is not None:
            place = int(np.flatnonzero(kept)[place])
        return box[0].start + place if len(box) == 1 else int(flat_indices(box, self.array.shape).flat[place])

    def summaries(self, batches: range) -> list[_Summary]:
        return [self._summary(batch) for batch in batches]

    def _summary(self, batch: int) -> _Summary:
        if (self.lists_labels or self.ignored) and (found := self.runs(batch)):
            ids, runs, dropped = found
            if not ids.size:
                return _Summary(0, -1, dropped, 0, None)
            labels = _labels_in(ids, runs.lengths) if self.lists_labels else None
            return _Summary(int(ids.min()), int(ids.max()), dropped, 0, labels)
        ids, kept = self.read(batch, may_drop=False)
        if self.unsorted and ids.size and (lowest := ids.min()) < 0:
            ids, kept = self.read(batch)
            lowest = ids.min(initial=np.iinfo(ids.dtype).max)
        dropped, box = self.count_dropped(batch, kept), self.batches[batch]
        if not ids.size:
            return _Summary(0, -1, dropped, 0, None)
        if self.unsorted:
            highest = ids.max()
        else:
            lowest, highest = ids[0], ids[-1]
            if lowest < 0:
                raise _out_of_order(int(lowest), 0, self._position(box, kept, 0))
            if (falls := ids[1:] < ids[:-1]).any():
                place = int(falls.argmax()) + 1
                raise _out_of_order(int(ids[place]), int(ids[place - 1]), self._position(box, kept, place))
        first = 0 if self.unsorted else self._position(box, kept, 0)
        return _Summary(
            int(lowest), int(highest), dropped, first, _labels_in(ids) if self.lists_labels else None
        )


class Surveyor:
    """Gathers the summaries of the batches, in order."""

    def __init__(self, ids: Ids, budget: int, pretends: bool) -> None:
        count = 0 if pretends else len(ids.batches)
        if count * _BYTES_PER_BATCH > budget + 2**24:
            raise WincliError(
                f"This needs --memory {ceil_div(count * _BYTES_PER_BATCH, 2**20)}MiB, and has "
                f"{size_text(budget)}: the ids are surveyed in {count:,} batches."
            )
        self.ids, self.budget = ids, budget
        self.lowest, self.highest = np.ones(count, np.uint64), np.zeros(count, np.uint64)
        self.drops = np.zeros(count, bool)
        self.found = [(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
        self.seen = self.last_id = self.unmerged = 0

    def stage(self) -> Stage:
        ids, count, nbytes = self.ids, len(self.ids.batches), self.ids.array.layout.nbytes
        # The workers get a quarter of the budget if the list of labels needs the rest.
        per_tile, per_id = (1, 4 * LABEL_BYTES_PER_ID) if ids.lists_labels else (_BATCHES_PER_TILE, 24)
        memory = min(prod(ids.batches.tile) * per_id, self.budget)
        cost = nbytes * (8 if ids.lists_labels or ids.array.layout.chunks else 0.5)
        tiles, tile_count = split(range(count), per_tile), ceil_div(count, per_tile)
        stage = Stage("survey ids", ids.summaries, tiles, tile_count, memory, cost, nbytes, (ids.array,))
        return stage._replace(
            holds_lock=ids.lists_labels, collect=lambda summaries: list(map(self._add, summaries))
        )

    def _add(self, summary: _Summary) -> None:
        batch, self.seen = self.seen, self.seen + 1
        self.drops[batch] = summary.dropped > 0
        self.ids.report_dropped(summary.dropped)
        if summary.highest < 0:
            return
        if not self.ids.unsorted and summary.lowest < self.last_id:
            raise _out_of_order(summary.lowest, self.last_id, summary.first_position)
        self.lowest[batch], self.highest[batch], self.last_id = (
            summary.lowest,
            summary.highest,
            summary.highest,
        )
        if summary.labels:
            self.found.append(summary.labels)
            self.unmerged += len(summary.labels[0])
            if self.unmerged > max(len(self.found[0][0]) // 4, 2**18):
                self.found, self.unmerged = [_merged(self.found)], 0
                _check_labels_fit(len(self.found[0][0]), self.seen, len(self.ids.batches), self.budget)

    def survey(self, compact: bool) -> Survey:
        """If `compact`, the segments are the places of the ids among the labels."""
        lowest, highest, (labels, sizes) = self.lowest, self.highest, _merged(self.found)
        if compact:
            is_empty = lowest > highest
            lowest = np.where(is_empty, 1, np.searchsorted(labels, lowest))
            highest = np.where(is_empty, 0, np.searchsorted(labels, highest))
        return Survey(lowest, highest, self.drops, labels, sizes)


def _check_labels_fit(labels: int, batches_seen: int, batches: int, budget: int) -> None:
    # A short list is within what every process is allowed beyond the budget.
    if labels * _BYTES_PER_LABEL > budget * 3 // 4 + 2**24:
        expected = labels * batches // batches_seen
        raise WincliError(
            f"This needs --memory {ceil_div(expected * _BYTES_PER_LABEL * 3 // 2, 2**20)}MiB, and has "
            f"{size_text(budget)}: the ids hold up to {expected:,} labels, which must be listed."
        )


def check_in_range(highest: int, segments: int) -> None:
    if highest >= segments:
        raise UsageError(
            f"The id {highest} is out of range for --num-segments {segments}. Raise that, or leave it out."
        )


def _out_of_order(value: int, before: int, position: int) -> UsageError:
    if value < 0:
        return UsageError(
            f"The id {value} at position {position} is negative. Add --unsorted to drop such rows."
        )
    return UsageError(
        f"The ids are not sorted: {value} at position {position} follows {before}. "
        "Add --unsorted to take them in any order."
    )


def _labels_in(ids: Array, lengths: Array | None = None) -> tuple[Array, Array]:
    """The distinct ones, and their rows. Each id stands for one row, or for so many."""
    if lengths is None and (starts := run_starts(ids)) is not None:
        ids, lengths = ids[starts], np.diff(starts, append=len(ids))
    lowest = ids.min()
    if int(ids.max()) - int(lowest) < len(ids):
        sizes = np.bincount((ids - lowest).astype(np.intp), lengths)
        found = np.flatnonzero(sizes)
        return found.astype(np.uint64) + np.uint64(lowest), sizes[found].astype(np.int64)
    if lengths is not None:
        return _merged([(ids.astype(np.uint64), lengths)])
    ids = np.sort(ids)
    starts = changes(ids)
    return ids[starts].astype(np.uint64), np.diff(starts, append=len(ids))


def _merged(found: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """The distinct labels and their total sizes. Empties the list, to free its memory early."""
    labels, sizes = (np.concatenate(part) for part in zip(*found, strict=True))
    found.clear()
    if not len(labels):
        return labels, sizes
    order = np.argsort(labels, kind="stable")
    labels = labels[order]
    sizes = sizes[order]
    starts = changes(labels)
    return labels[starts], np.add.reduceat(sizes, starts)


def places_of(ids: Array, labels: Array) -> Array:
    """Where each id stands among the ascending labels."""
    if (starts := run_starts(ids)) is not None:
        return np.searchsorted(labels, ids[starts].astype(np.uint64)).repeat(np.diff(starts, append=len(ids)))
    lowest, highest = ids.min(), ids.max()
    if highest - lowest < len(ids):
        # A look-up in a table is many times faster than a search for each id.
        table: Array = np.searchsorted(
            labels, np.arange(int(highest - lowest) + 1, dtype=np.uint64) + np.uint64(lowest)
        )
        offsets: Array = (ids - lowest).astype(np.intp)
        return table.take(offsets)
    # In order, the searches stay in the cache, however many labels there are.
    order = np.argsort(ids)
    places = np.empty_like(order)
    places[order] = np.searchsorted(labels, ids[order].astype(np.uint64, copy=False))
    return places
