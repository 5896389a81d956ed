"""Unfiltered HDF5 chunks, read straight from the file: h5py would copy each twice, under one lock."""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from math import prod
from typing import Any

import h5py
import numpy as np

from wincli.arrays import Array, cut
from wincli.formats.hdf5.access import filter_codes, opened
from wincli.geometry.boxes import Box, Shape, box_shape, ceil_div, overlap, parts_by_chunk, shifted
from wincli.sources import Source
from wincli.staging.raw import RawArray
from wincli.staging.stamp import Stamp

# Smaller chunks are faster through HDF5's own loop than through one in Python.
_LEAST_BYTES = 2**16
# Listing this many takes a tenth of a second, which a small read should not have to wait longer than.
_MOST_CHUNKS = 2**17


class PlainChunks(Source):
    """`dataset` reads what this can't: chunks that were never written, or that the file has lost."""

    def __init__(self, dataset: Source, name: str) -> None:
        assert dataset.layout.chunks
        self.dataset, self.name, self.chunks = dataset, name, dataset.layout.chunks
        self.path = dataset.files[0]
        self.dtype = dataset.dtype
        self.layout = dataset.layout._replace(has_plain_chunks=True)
        self.files, self.one_chunk_memory = dataset.files, dataset.one_chunk_memory
        self.stamp = Stamp(self.path)

    @staticmethod
    def suits(dataset: h5py.Dataset) -> bool:
        unlimited = [axis for axis, most in enumerate(dataset.maxshape) if most is None]
        return bool(
            dataset.chunks
            # HDF5's newer index moves a lone unlimited axis to the front, and then lists wrong places.
            and (len(unlimited) != 1 or unlimited == [0])
            and not filter_codes(dataset)
            and prod(dataset.chunks) * dataset.dtype.itemsize >= _LEAST_BYTES
            and prod(map(ceil_div, dataset.shape, dataset.chunks)) <= _MOST_CHUNKS
            # Versions of HDF5 disagree on whether a chunk's address counts the user block.
            and not dataset.file.userblock_size
            and hasattr(dataset.id, "chunk_iter")
        )

    @cached_property
    def _offsets(self) -> dict[Shape, int]:
        """Where each chunk lies in the file, by its first cell."""
        offsets: dict[Shape, int] = {}

        def note(chunk: Any) -> None:
            if chunk.size == self.layout.chunk_bytes and chunk.byte_offset + chunk.size <= self.stamp.size:
                offsets[chunk.chunk_offset] = chunk.byte_offset

        with opened(self.path) as file:
            self.stamp.check()
            try:
                file[self.name].id.chunk_iter(note)
            except (OSError, RuntimeError, KeyError):
                offsets.clear()
        return offsets

    def _stacks(self, box: Box) -> Iterator[tuple[Box, int | None]]:
        """The chunks that it touches and where they lie, joined along the first axis as in the file."""
        height, size = self.chunks[0], self.layout.chunk_bytes
        tops = range(box[0].start - box[0].start % height, box[0].stop, height)
        for across, _ in parts_by_chunk(box[1:], self.chunks[1:]):
            corner = tuple(cells.start for cells in across)
            offsets, first = [self._offsets.get((top, *corner)) for top in tops], 0
            for last, (offset, following) in enumerate(pairwise([*offsets, None])):
                if offset is None or following != offset + size:
                    yield (range(tops[first], tops[last] + height), *across), offsets[first]
                    first = last + 1

    def read(self, box: Box) -> Array:
        stacks = list(self._stacks(box)) if all(box) else []
        if not stacks or any(offset is None for _, offset in stacks):
            return self.dataset.read(box)
        values = np.empty(box_shape(box) if stacks[1:] else (), self.dtype)
        for stack, offset in stacks:
            stored = RawArray(self.path, offset or 0, box_shape(stack), self.dtype)
            stored.stamp, part = self.stamp, tuple(map(overlap, stack, box))
            within = tuple(shifted(cells, -whole.start) for cells, whole in zip(part, stack, strict=True))
            if len(stacks) == 1:
                return stored.read(within)
            target = cut(values, part, box)
            if target.flags.c_contiguous:
                stored.read_into(within, target)
            else:
                target[...] = stored.read(within)
        return values
