"""Segment ids: checking them, surveying which blocks hold which, and reading them as rows of the result."""

from collections.abc import Iterable
from math import prod
from typing import NamedTuple

import numpy as np

from wincli import notices, parsing
from wincli.arrays import Array, Readable, flat_indices
from wincli.errors import UsageError, WincliError
from wincli.geometry.boxes import Grid, ceil_div, split
from wincli.kernels.segment import changes, run_starts
from wincli.metadata.decoding import Decoding
from wincli.operations.plan import Stage

_BLOCKS_PER_TILE = 8
# What is found of a block, with the copies that planning takes.
_BYTES_PER_BLOCK = 64
# A label and its count, with the copies that merging them takes.
_BYTES_PER_LABEL = 72
# What listing its labels adds for each id of a block: in the worker, and on the way to the parent.
LABEL_BYTES_PER_ID = 112


class _Summary(NamedTuple):
    lowest: int
    highest: int
    dropped: int
    # The position of the first id that is kept.
    first_position: int
    labels: tuple[Array, Array] | None


class Survey(NamedTuple):
    """By block: the lowest and highest segment that it adds to, and whether it drops any rows."""

    lowest: Array
    highest: Array
    drops: Array
    # The ids present, ascending, and how many rows each has; only if they were asked for.
    labels: Array
    sizes: Array
    # Set if the ids are yet to be read and checked: any block may hold any of this many segments.
    assumed_segments: int | None = None

    @classmethod
    def assumed(cls, blocks: int, segments: int) -> "Survey":
        ends = np.uint64(0), np.uint64(min(max(segments - 1, 0), 2**63))
        lowest, highest, drops = (np.broadcast_to(value, blocks) for value in (*ends, True))
        return cls(lowest, highest, drops, lowest[:0], lowest[:0], segments)


class Ids(NamedTuple):
    array: Readable
    decoding: Decoding
    blocks: Grid
    unsorted: bool
    lists_labels: bool

    def read(self, block: int, may_drop: bool = True) -> tuple[Array, Array | None]:
        """The ids of a block that name a segment, flat, and which of its rows those are, if not all."""
        ids, kept = self.decoding.decode(self.array.read(self.blocks[block]).reshape(-1))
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
                    f"The id {ids[place]!s} at position {self._position(block, kept, place)} is not a whole "
                    "number below 2^63. Ids are integers; -1 with --unsorted drops a row."
                )
            ids = whole
        return ids.view(np.uint8) if ids.dtype == bool else ids, kept

    def _position(self, block: int, kept: Array | None, place: int) -> int:
        if kept is not None:
            place = int(np.flatnonzero(kept)[place])
        box = self.blocks[block]
        return box[0].start + place if len(box) == 1 else int(flat_indices(box, self.array.shape).flat[place])

    def survey_stage(self, budget: int) -> Stage:
        count, nbytes = len(self.blocks), self.array.layout.nbytes
        # The workers get a quarter of the budget if the list of labels needs the rest.
        per_tile, per_id = (1, 4 * LABEL_BYTES_PER_ID) if self.lists_labels else (_BLOCKS_PER_TILE, 24)
        memory = min(prod(self.blocks.tile) * per_id, budget)
        cost = nbytes * (8 if self.lists_labels or self.array.layout.chunks else 0.5)
        tiles = split(range(count), per_tile)
        stage = Stage("survey ids", self._summaries, tiles, ceil_div(count, per_tile), memory, cost, nbytes)
        return stage._replace(suits_threads=self.array.suits_threads)

    def _summaries(self, blocks: range) -> list[_Summary]:
        return [self._summary(block) for block in blocks]

    def _summary(self, block: int) -> _Summary:
        ids, kept = self.read(block, may_drop=False)
        if self.unsorted and ids.size and (lowest := ids.min()) < 0:
            ids, kept = self.read(block)
            lowest = ids.min(initial=np.iinfo(ids.dtype).max)
        dropped = 0 if kept is None else len(kept) - len(ids)
        if not ids.size:
            return _Summary(0, -1, dropped, 0, None)
        if self.unsorted:
            highest = ids.max()
        else:
            lowest, highest = ids[0], ids[-1]
            if lowest < 0:
                raise _out_of_order(int(lowest), 0, self._position(block, kept, 0))
            if (falls := ids[1:] < ids[:-1]).any():
                place = int(falls.argmax()) + 1
                raise _out_of_order(int(ids[place]), int(ids[place - 1]), self._position(block, kept, place))
        first = 0 if self.unsorted else self._position(block, kept, 0)
        return _Summary(
            int(lowest), int(highest), dropped, first, _labels_in(ids) if self.lists_labels else None
        )

    def survey(self, results: Iterable[list[_Summary]], budget: int) -> Survey:
        if len(self.blocks) * _BYTES_PER_BLOCK > budget + 2**24:
            raise WincliError(
                f"This needs --memory {ceil_div(len(self.blocks) * _BYTES_PER_BLOCK, 2**20)}MiB, and has "
                f"{parsing.size_text(budget)}: the ids are surveyed in {len(self.blocks):,} blocks."
            )
        lowest, highest = np.ones(len(self.blocks), np.uint64), np.zeros(len(self.blocks), np.uint64)
        drops = np.zeros(len(self.blocks), bool)
        found = [(np.zeros(0, np.uint64), np.zeros(0, np.int64))]
        last_id = unmerged = 0
        for block, summary in enumerate(summary for tile in results for summary in tile):
            drops[block] = summary.dropped > 0
            report_dropped(summary.dropped)
            if summary.highest < 0:
                continue
            if not self.unsorted and summary.lowest < last_id:
                raise _out_of_order(summary.lowest, last_id, summary.first_position)
            lowest[block], highest[block] = summary.lowest, summary.highest
            last_id = summary.highest
            if summary.labels:
                found.append(summary.labels)
                unmerged += len(summary.labels[0])
                if unmerged > max(len(found[0][0]) // 4, 2**18):
                    found, unmerged = [_merged(found)], 0
                    _check_labels_fit(len(found[0][0]), block + 1, len(self.blocks), budget)
        return Survey(lowest, highest, drops, *_merged(found))


def _check_labels_fit(labels: int, blocks_seen: int, blocks: int, budget: int) -> None:
    # A short list is within what every process is allowed beyond the budget.
    if labels * _BYTES_PER_LABEL > budget * 3 // 4 + 2**24:
        expected = labels * blocks // blocks_seen
        raise WincliError(
            f"This needs --memory {ceil_div(expected * _BYTES_PER_LABEL * 3 // 2, 2**20)}MiB, and has "
            f"{parsing.size_text(budget)}: the ids hold up to {expected:,} labels, which must be listed."
        )


def report_dropped(rows: int) -> None:
    notices.warn("Rows dropped for a negative or missing id: {count}.", rows)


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


def _labels_in(ids: Array) -> tuple[Array, Array]:
    starts = run_starts(ids)
    if starts is not None:
        return _merged([(ids[starts].astype(np.uint64), np.diff(starts, append=len(ids)))])
    lowest = ids.min()
    if int(ids.max()) - int(lowest) < len(ids):
        sizes = np.bincount((ids - lowest).astype(np.intp))
        found = np.flatnonzero(sizes)
        return found.astype(np.uint64) + np.uint64(lowest), sizes[found]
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


def inline_ids(text: str) -> Array:
    """Ids typed on the command line: a list, or nested lists for ids that span several axes."""
    values: Array
    if text.count("[") > 1:
        from ast import literal_eval

        try:
            values = np.array(literal_eval(text.strip()), object)
        except (SyntaxError, ValueError):
            raise UsageError(f"--ids {parsing.shorten(text)} is no nested list like [[0,1],[1,1]].") from None
    else:
        values = np.array(parsing.entries(text, "--ids"), object)
    ids = [parsing.integer(value, "--ids") for value in values.flat]
    try:
        return np.array(ids, np.int64 if max(ids, default=0) < 2**63 else np.uint64).reshape(values.shape)
    except OverflowError:
        raise UsageError(f"--ids: {max(ids, key=abs)} doesn't fit 64 bits. Renumber the ids.") from None
