"""A copy of the rows in which each batch is in order of partition, so that each reads only its own."""

from collections.abc import Iterator
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np

from wincli.arrays import INT64, Array
from wincli.geometry.boxes import Box, Grid, box_shape, without
from wincli.metadata.decoding import Decoding
from wincli.operations.segment.ids import places_of
from wincli.operations.segment.rows import Batch, Partition, Rows, is_first
from wincli.sources import Source, Spool
from wincli.stages import Piece, Stage, Stager
from wincli.views.cells import Encoded


class Buckets(NamedTuple):
    axis: int
    decoding: Decoding
    # The first segment of each partition, and the end of the last.
    cuts: Array
    segments: Spool
    values: Spool
    # By batch, the row of the copy at which each cut falls.
    starts: Spool

    @classmethod
    def planned(
        cls, stager: Stager, rows: Rows, partitions: list[Partition], slabs: Grid, batch_memory: int
    ) -> "Buckets":
        end, batches = partitions[-1].segments.stop, len(rows.ids.batches)
        cuts = np.array([*(partition.segments.start for partition in partitions), end], np.uint64)
        length, decoding = batches * prod(rows.ids.batches.tile), rows.data.decoding
        spools = (
            stager.new_spool((length,), np.min_scalar_type(end)),
            stager.new_spool((length, *without(slabs.shape, [rows.axis])), rows.data.source.dtype),
            stager.new_spool((batches, len(cuts)), INT64),
        )
        tiles = ((number, slab) for number in range(batches) for slab in slabs)
        nbytes = rows.data.layout.nbytes
        task = partial(_sort_batch, rows, cuts)
        stage = Stage(
            "sort rows", task, tiles, batches * len(slabs), batch_memory, 10 * nbytes, nbytes, rows.sources
        )
        stager.add(stage._replace(holds_lock=True), spools)
        return cls(rows.axis, decoding, cuts, *spools)

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.values, self.segments, self.starts

    def read(self, partition: Partition, slab: Box) -> Iterator[Batch]:
        number = int(np.searchsorted(self.cuts, np.uint64(partition.segments.start)))
        columns = without(slab, [self.axis])
        for start, stop in self.starts.read((partition.batches, range(number, number + 2))).tolist():
            if place := range(start, stop):
                stored = self.values.read((place, *columns)).reshape(len(place), -1)
                yield Batch(self.segments.read((place,)), Encoded(stored, self.decoding))

    def sweep(self, partitions: list[Partition]) -> tuple[None, int]:
        return None, 0


def _sort_batch(rows: Rows, cuts: Array, tile: tuple[int, Box]) -> tuple[Piece, Piece, Piece]:
    number, slab = tile
    this_batch = range(number, number + 1)
    batch = next(map(Batch.as_rows, rows.read(Partition(range(int(cuts[-1])), this_batch), slab)), None)
    if batch is None:
        return None, None, ((this_batch, range(len(cuts))), np.zeros((1, len(cuts))))
    buckets = places_of(batch.segments, cuts[1:] - 1).astype(np.min_scalar_type(len(cuts)))
    order = np.argsort(buckets, kind="stable")
    first = number * prod(rows.ids.batches.tile)
    place, columns = range(first, first + len(order)), without(slab, [rows.axis])
    values = (place, *columns), batch.cells.stored[order].reshape(len(order), *box_shape(columns))
    if not is_first(slab):
        return None, values, None
    starts = np.cumsum([first, *np.bincount(buckets, minlength=len(cuts) - 1)])
    return ((place,), batch.segments[order]), values, ((this_batch, range(len(cuts))), starts[None])
