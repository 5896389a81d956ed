"""The data of a segment reduction, read as rows with ids.

A slab is a box of the result with `range(1)` on the segment axis: the columns that are read together.
"""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from wincli.arrays import Array, Readable, Spool, flat_indices
from wincli.geometry.boxes import Box, Grid, box_shape
from wincli.operations.plan import Piece, Plan, Stage, without
from wincli.operations.segment_ids import Ids, Survey, check_in_range, places_of, report_dropped

# The segment of each row, the stored values as (rows, columns), and each row's flat index in the ids.
StoredRows = tuple[Array, Array, Array | None]


class Share(NamedTuple):
    segments: range
    blocks: range
    # Segment s of this share is stored at row s + offset of the partial states.
    offset: int = 0


class Rows(NamedTuple):
    data: Readable
    ids: Ids
    survey: Survey
    axis: int
    compact: bool
    with_positions: bool

    def blocks_of(self, share: Share) -> Array:
        """Those that may hold rows of the share."""
        span = slice(share.blocks.start, share.blocks.stop)
        lowest, highest = self.survey.lowest[span], self.survey.highest[span]
        wanted = (lowest <= highest) & (lowest < share.segments.stop) & (highest >= share.segments.start)
        return np.flatnonzero(wanted) + share.blocks.start

    def read(self, share: Share, slab: Box) -> Iterator[StoredRows]:
        segments = share.segments
        for block in self.blocks_of(share).tolist():
            ids, kept = self.ids.read(block, self.survey.drops[block])
            if self.survey.assumed_segments is not None:
                check_in_range(int(ids.max(initial=0)), self.survey.assumed_segments)
                if kept is not None and not segments.start and is_first(slab):
                    report_dropped(len(kept) - len(ids))
            if self.survey.lowest[block] < segments.start or self.survey.highest[block] >= segments.stop:
                ends = segments[0], segments[-1]
                first, last = (int(self.survey.labels[end]) for end in ends) if self.compact else ends
                inside = (ids >= first) & (ids <= last)
                ids, kept = ids[inside], inside if kept is None else np.flatnonzero(kept)[inside]
            if len(ids):
                yield (
                    places_of(ids, self.survey.labels) if self.compact else ids,
                    *self._values(block, slab, kept),
                )

    def _values(self, block: int, slab: Box, kept: Array | None) -> tuple[Array, Array | None]:
        box = self.ids.blocks[block]
        stored = self.data.read((*slab[: self.axis], *box, *slab[self.axis + 1 :]))
        stored = np.moveaxis(stored, range(self.axis, self.axis + len(box)), range(len(box)))
        stored = stored.reshape(prod(box_shape(box)), -1)
        positions = flat_indices(box, self.ids.array.shape).reshape(-1, 1) if self.with_positions else None
        if kept is None:
            return stored, positions
        return stored[kept], None if positions is None else positions[kept]


def is_first(slab: Box) -> bool:
    """Every slab has the same rows, so only the first counts them."""
    return not any(cells.start for cells in slab)


class DealtRows(NamedTuple):
    """A copy in which each block is in order of share, so that a share reads only its own rows."""

    rows: Rows
    # The first segment of each share, and the end of the last.
    cuts: Array
    segments: Spool
    values: Spool
    # By block, the row of the copy at which each cut falls.
    starts: Spool

    @classmethod
    def planned(
        cls, plan: Plan, rows: Rows, shares: list[Share], slabs: Grid, block_memory: int
    ) -> "DealtRows":
        cuts = np.array([*(share.segments.start for share in shares), shares[-1].segments.stop], np.uint64)
        blocks = len(rows.ids.blocks)
        length = blocks * prod(rows.ids.blocks.tile)
        dealt = cls(
            rows,
            cuts,
            plan.new_spool((length,), np.min_scalar_type(shares[-1].segments.stop), False),
            plan.new_spool((length, *without(slabs.shape, [rows.axis])), rows.data.dtype, False),
            plan.new_spool((blocks, len(cuts)), np.dtype(np.int64), False),
        )
        tiles = ((block, slab) for block in range(blocks) for slab in slabs)
        nbytes = rows.data.layout.nbytes
        plan.add(
            Stage(
                "sort rows",
                dealt._deal,
                tiles,
                blocks * len(slabs),
                block_memory,
                10 * nbytes,
                nbytes,
                dealt[2:],
            )
        )
        return dealt

    def _deal(self, tile: tuple[int, Box]) -> tuple[Piece, Piece, Piece]:
        block, slab = tile
        everything = Share(range(int(self.cuts[-1])), range(block, block + 1))
        found = next(self.rows.read(everything, slab), None)
        if found is None:
            return (
                None,
                None,
                ((range(block, block + 1), range(len(self.cuts))), np.zeros((1, len(self.cuts)))),
            )
        ids, stored, _ = found
        shares = places_of(ids, self.cuts[1:] - 1).astype(np.min_scalar_type(len(self.cuts)))
        order = np.argsort(shares, kind="stable")
        first = block * prod(self.rows.ids.blocks.tile)
        place, columns = range(first, first + len(ids)), without(slab, [self.rows.axis])
        values = (place, *columns), stored[order].reshape(len(ids), *box_shape(columns))
        if not is_first(slab):
            return None, values, None
        starts = np.cumsum([first, *np.bincount(shares, minlength=len(self.cuts) - 1)])
        return ((place,), ids[order]), values, ((range(block, block + 1), range(len(starts))), starts[None])

    def read(self, share: Share, slab: Box) -> Iterator[StoredRows]:
        number = int(np.searchsorted(self.cuts, np.uint64(share.segments.start)))
        columns = without(slab, [self.rows.axis])
        for start, stop in self.starts.read((share.blocks, range(number, number + 2))).tolist():
            if place := range(start, stop):
                yield (
                    self.segments.read((place,)),
                    self.values.read((place, *columns)).reshape(len(place), -1),
                    None,
                )
